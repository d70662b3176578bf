/** Most values hold a handful of objects, and searching those is several times cheaper than making a Map. */
const SEARCH_LIMIT = 24;

/** Numbers the objects of one value in the order they are met, to find cycles and shared references. */
export class Visits {
  /** Only the first `count` are of this value. */
  readonly objects: object[] = [];
  private count = 0;
  private numbers: Map<object, number> | undefined;

  /** The number of an object met before. For a new one this returns -1, and gives it the next number. */
  visit(object: object): number {
    const { objects, numbers, count } = this;
    if (numbers) {
      const known = numbers.get(object);
      if (known !== undefined) return known;
      numbers.set(object, count);
    } else {
      for (let number = 0; number < count; number++) if (objects[number] === object) return number;
    }
    objects[this.count++] = object;
    if (this.count === SEARCH_LIMIT) this.numbers ??= new Map(objects.slice(0, this.count).map((each, n) => [each, n]));
    return -1;
  }

  forgetLast(): void {
    this.count--;
    this.numbers?.delete(this.objects[this.count]);
  }

  /** Makes ready for the next value, and allocates nothing. */
  clear(): void {
    this.count = 0;
    this.numbers = undefined;
  }
}
