// Orders that wait for an approval, behind HTTP on this machine only. Stop it or kill it, and they go on at the next start.
//
//   npx tsx examples/orders-service.ts [journal] [port]
//
//   curl -X PUT  localhost:8080/orders/A7 -d '{"item":"lamp","cents":4900}'
//   curl -X POST localhost:8080/orders/A7/approval -d '{"by":"desk 4"}'
//   curl         localhost:8080/orders/A7
//   curl -X DELETE localhost:8080/orders/A7
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { flow, FlowError, serve } from "millrace";
import { z } from "zod";

const DAY = 24 * 3600 * 1000;
const MAX_BODY = 10_000;
const STATUS_OF_CODE: Record<string, number> = {
  INVALID_INPUT: 400,
  UNKNOWN_FLOW: 404,
  WRONG_STATE: 409,
  LIMIT_EXCEEDED: 429,
};

const Order = z.object({ item: z.string().min(1), cents: z.int().positive() });
const Approval = z.object({ by: z.string().min(1) });

const order = flow("order", { input: Order })
  // A step that a kill cuts off runs again with the same context.id, so that is the key to give a payment service.
  .step("charge", ({ cents }, { id }) => ({ cents, key: id }), { as: "charge" })
  .waitFor<z.infer<typeof Approval>, "approval">("approval", { timeoutMs: 3 * DAY, as: "approval" })
  .sleep("cool off", 200)
  .step("ship", ({ item, approval }) => `shipped ${item}, approved by ${approval.by}`)
  .recover("refund", (_, { cents }) => `refunded ${cents} cents`, { when: ({ code }) => code === "TIMEOUT" });

const [journal = "orders.db", port = "8080"] = process.argv.slice(2);
const orders = await serve(order, { journal });

async function answer(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  const [, encodedId, action = ""] = /^\/orders\/([^/]+)(\/approval)?$/.exec(request.url!) ?? [];
  if (encodedId === undefined) return [404, { error: "no such page" }];
  const id = decodeURIComponent(encodedId);
  const route = `${request.method}${action}`;
  if (route === "PUT") {
    // The flow's schema checks the body. A client that asks again, having heard nothing, starts no second order.
    const { started } = await orders.start((await bodyOf(request)) as z.infer<typeof Order>, { id });
    return [started ? 201 : 200, await orders.get(id)];
  }
  if (route === "POST/approval") await orders.signal(id, "approval", Approval.parse(await bodyOf(request)));
  else if (route === "DELETE") await orders.cancel(id);
  else if (route !== "GET") return [405, { error: "no such method" }];
  const status = await orders.get(id);
  return status ? [200, { ...status, error: status.error?.message }] : [404, { error: "no such order" }];
}

function bodyOf(request: IncomingMessage): Promise<unknown> {
  if (Number(request.headers["content-length"]) <= MAX_BODY) return json(request);
  throw new SyntaxError(`the body needs a Content-Length of at most ${MAX_BODY}`);
}

function refusal(error: Error): [status: number, body: unknown] {
  const isClients = error instanceof SyntaxError || error instanceof URIError || error instanceof z.ZodError;
  const status = error instanceof FlowError ? (STATUS_OF_CODE[error.code] ?? 503) : isClients ? 400 : 500;
  return [status, { error: error.message }];
}

const server = createServer((request, response) => {
  void answer(request)
    .catch(refusal)
    .then(([status, body]) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body)),
    );
});
server.listen(Number(port), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/orders`),
);

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.close(() => void orders.close()));
// A fault of the service itself, such as a full disk, ends the process.
await orders.closed;
