/** Most values hold a handful of objects, and searching those is several times cheaper than making a Map. */
const SEARCH_LIMIT = 24;

/** Numbers the objects of one value in the order they are met, to find cycles and shared references. */
export class Visits {
  readonly objects: object[] = [];
  private numbers: Map<object, number> | undefined;

  /** The number of an object met before. For a new one this returns -1, and gives it the next number. */
  visit(object: object): number {
    const { objects, numbers } = this;
    const known = numbers ? (numbers.get(object) ?? -1) : objects.indexOf(object);
    if (known !== -1) return known;
    numbers?.set(object, objects.length);
    if (objects.push(object) === SEARCH_LIMIT) this.numbers = new Map(objects.map((each, number) => [each, number]));
    return -1;
  }

  forgetLast(): void {
    const last = this.objects.pop()!;
    this.numbers?.delete(last);
  }
}
