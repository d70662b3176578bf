import { preview } from "../errors/message.js";
import { isRecord, Unwritable } from "../text/json-text.js";

/** The columns of a table that is being written. Puts the values of a row in their order. */
export class ColumnOrder {
  /** How a message names the value in each column. */
  readonly paths: readonly string[];
  private readonly positions: Map<string, number>;

  constructor(readonly names: readonly string[]) {
    this.paths = names.map((name) => `row.${name}`);
    this.positions = new Map(names.map((name, position) => [name, position]));
  }

  /** The columns that a first row makes. */
  static of(row: unknown): ColumnOrder {
    const names = Array.isArray(row) ? [] : Object.keys(checkedRecord(row));
    if (names.length === 0) throw new Unwritable("it has no keys to make a header of. Pass `columns`");
    return new ColumnOrder(names);
  }

  /** Throws {@link Unwritable} if the row has a value that no column takes. */
  valuesOf(row: unknown): readonly unknown[] {
    const { names } = this;
    if (Array.isArray(row)) {
      if (row.length === names.length) return row;
      throw new Unwritable(`it has ${row.length} values, but the header has ${names.length} columns`);
    }
    const record = checkedRecord(row);
    const values = new Array<unknown>(names.length);
    let found = 0;
    for (const key in record) {
      // Keys nearly always come in the order of the columns, which saves looking them up.
      const position = found < names.length && names[found] === key ? found : this.positions.get(key);
      if (position !== undefined) {
        values[position] = record[key];
        found++;
      } else if (record[key] !== undefined) {
        throw new Unwritable(`the header has no column ${preview(key)}. List every column in \`columns\``);
      }
    }
    for (let position = 0; found < names.length && position < names.length; position++) {
      // A class's getter counts as a value, but `constructor` and the like do not.
      if (!(names[position] in Object.prototype)) values[position] ??= record[names[position]];
    }
    return values;
  }
}

function checkedRecord(row: unknown): Record<string, unknown> {
  if (isRecord(row)) return row;
  throw new Unwritable(`a row must be an object or an array, but this is ${preview(row)}`);
}
