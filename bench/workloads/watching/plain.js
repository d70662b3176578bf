import { run } from "millrace";
import chain from "./chain.js";

console.log(await run(chain, { items: process.argv[2] }));
