/** Rows of cells as lines, with each column as wide as its widest cell. `rightAligned` are the columns of numbers. */
export function inColumns(rows: readonly (readonly string[])[], rightAligned: readonly number[] = []): string[] {
  const widths = rows[0].map((_, at) => rows.reduce((most, row) => Math.max(most, row[at].length), 0));
  const pad = (cell: string, at: number): string => cell[rightAligned.includes(at) ? "padStart" : "padEnd"](widths[at]);
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}
