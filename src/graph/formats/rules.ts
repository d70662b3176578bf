import { BOOLEAN, DELIMITER, either, ENCODING, OBJECT, type Rule, TEXT } from "../../errors/option-rules.js";
import { COUNT, PROPERTY_NAME, type Rules, SIGNAL } from "../options.js";
import type { ReadGraphOptions, VertexFile, WriteGraphOptions } from "./options.js";

const COLUMN_TYPES: unknown[] = ["string", "number", "boolean"];

/** The options that only CSV files and edge lists have. */
export const TABLE_RULES = {
  vertices: either(TEXT, OBJECT),
  source: PROPERTY_NAME,
  target: PROPERTY_NAME,
  header: BOOLEAN,
  columns: ["a list of names", (value) => Array.isArray(value) && value.every((name) => typeof name === "string")],
  types: [
    "string, number or boolean for each column",
    (value) => value instanceof Object && Object.values(value).every((type) => COLUMN_TYPES.includes(type)),
  ],
  decimal: ['"." or ","', (value) => value === "." || value === ","],
  delimiter: DELIMITER,
  skipLines: COUNT,
} satisfies Record<string, Rule>;

export const READ_RULES: Rules<ReadGraphOptions> = {
  format: TEXT,
  directed: BOOLEAN,
  type: PROPERTY_NAME,
  encoding: ENCODING,
  signal: SIGNAL,
  escapeFormulas: BOOLEAN,
  ...TABLE_RULES,
};

export const VERTEX_FILE_RULES: Rules<VertexFile> = {
  path: TEXT,
  id: PROPERTY_NAME,
  delimiter: DELIMITER,
  skipLines: COUNT,
};

export const WRITE_RULES: Rules<WriteGraphOptions> = {
  format: TEXT,
  signal: SIGNAL,
  vertices: either(TEXT, ["false", (value) => value === false]),
  properties: ["false", (value) => value === false],
  delimiter: DELIMITER,
  escapeFormulas: BOOLEAN,
};
