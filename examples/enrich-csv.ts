// Adds a region to each customer in a CSV file, through an HTTP API that has a quota. Rows that cannot be read or
// enriched go to a second file, with the reason.
//
//   millrace run examples/enrich-csv.ts from=customers.csv to=enriched.csv rejects=rejects.csv api=URL
//
// The API takes a POST of `["75001", ...]` and answers with `{ region }` or `{ error }` for each postcode, in order.
import { batched, flow, limiter } from "millrace";
import { readCsv, writeCsv } from "millrace/files";
import { z } from "zod";

const Params = z.object({ from: z.string(), to: z.string(), rejects: z.string(), api: z.url() });
const Customer = z.looseObject({ postcode: z.string().min(1, "is empty") });
const Answers = z.array(z.union([z.object({ region: z.string() }), z.object({ error: z.string() })]));

class ApiError extends Error {
  readonly status: number;
  /** Delays the retry, and holds back every other request under the same limiter. */
  readonly retryAfterMs: number | undefined;

  constructor({ status, headers }: Response) {
    super(`the API answered ${status}`);
    this.status = status;
    this.retryAfterMs = Number(headers.get("retry-after")) * 1000 || undefined;
  }
}

const quota = limiter({ concurrency: 4, rate: { count: 20, perMs: 1000 } });

const lookUpRegion = batched(
  "region",
  async (customers: z.infer<typeof Customer>[], { params, signal }) => {
    const response = await fetch(params<z.infer<typeof Params>>().api, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(customers.map(({ postcode }) => postcode)),
      signal,
    });
    const body = await response.text();
    if (!response.ok) throw new ApiError(response);
    // An Error among the results fails that row alone.
    return Answers.parse(JSON.parse(body)).map((answer) =>
      "error" in answer ? new Error(answer.error) : answer.region,
    );
  },
  {
    size: 50,
    limit: quota,
    timeoutMs: 10_000,
    retry: { attempts: 6, delayMs: 100, when: isTemporary },
  },
);

function isTemporary(error: unknown): boolean {
  if (error instanceof ApiError) return error.status === 429 || error.status >= 500;
  // `fetch` reports a lost connection as a TypeError.
  return error instanceof TypeError || (error as { code?: string }).code === "TIMEOUT";
}

const enrich = flow<z.infer<typeof Customer>>("enrich").step(lookUpRegion, { as: "region" });

export default flow("customers", { input: Params }).mapJoin(({ from }) => readCsv(from, { schema: Customer }), enrich, {
  into: ({ to }) => writeCsv(to),
  onError: ({ rejects }) => writeCsv(rejects, { columns: ["input", "error"] }),
});
