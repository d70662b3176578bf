import { connect } from "./bullmq-client.js";

const client = await connect(process.argv[2], "small");
console.log(await client.sumOf(Number(process.argv[3])));
await client.close();
