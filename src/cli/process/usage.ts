import { GraphError } from "../../graph/errors.js";

export const usageError = (message: string): GraphError => new GraphError("INVALID_OPTION", message);
