export type { CsvOptions } from "../text/csv-table.js";
export { FileError, type FileErrorCode } from "../text/file-error.js";
export type { FileCursor, TextOptions } from "../text/row-cutter.js";
export type { WrittenFile } from "./file-collection.js";
/** @internal */
export { readFilePart } from "./file-part.js";
export type { FileInput } from "./file-source.js";
export { glob, type GlobOptions } from "./glob.js";
export { readCsv, type ReadCsvOptions } from "./read-csv.js";
export { readJson, readJsonl, type ReadJsonlOptions } from "./read-json.js";
export { readLines, type ReadLinesOptions } from "./read-lines.js";
export { readParquet, type ReadParquetOptions } from "./read-parquet.js";
export { readXlsx, type ReadXlsxOptions } from "./read-xlsx.js";
export type { SheetValue } from "./xlsx-cells.js";
export { writeCsv, type WriteCsvOptions } from "./write-csv.js";
export { writeJsonl } from "./write-jsonl.js";
export type { ParquetType } from "./parquet-types.js";
export { writeParquet, type WriteParquetOptions } from "./write-parquet.js";
export { writeXlsx, type WriteXlsxOptions } from "./write-xlsx.js";
/** @internal */
export { csvPart } from "./write-csv.js";
/** @internal */
export { jsonlPart } from "./write-jsonl.js";
