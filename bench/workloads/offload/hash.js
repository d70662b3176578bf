import { hash } from "node:crypto";

export default (bytes) => hash("sha256", bytes);
