import { flow } from "millrace";
import { readJsonl, writeJsonl } from "millrace/files";
import { score } from "./customers.js";

export default flow("pipe").mapJoin(() => readJsonl("-"), flow("row").step("score", score), { into: writeJsonl("-") });
