import { openPool } from "./tinypool.js";

const pool = openPool();
console.log(await pool.sum(...process.argv.slice(2).map(Number)));
await pool.close();
