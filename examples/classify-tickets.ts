// Labels support tickets through an OpenAI-style API, and pays for each answer once. Run it again on next week's file,
// or after an edit, and only what has changed is asked again.
//
//   millrace run examples/classify-tickets.ts from=tickets.csv to=labelled.csv rejects=rejects.csv api=URL \
//     --journal run.db --again
import { flow, limiter, type Context } from "millrace";
import { readCsv, writeCsv } from "millrace/files";
import { z } from "zod";
import { ApiError, chat } from "./chat.js";

const Params = z.object({ from: z.string(), to: z.string(), rejects: z.string(), api: z.url() });
const Ticket = z.object({ id: z.string(), text: z.string().min(1, "is empty") });
type Ticket = z.infer<typeof Ticket>;

const LABELS = ["billing", "bug", "delivery", "other"];
const PROMPT = `Label this support ticket. Answer with one word: ${LABELS.join(", ")}.`;
const ask = chat("small-model", 8);

async function classify({ text }: Ticket, { params, signal }: Context) {
  const { answer, tokens } = await ask(params<z.infer<typeof Params>>().api, `${PROMPT}\n\n${text}`, signal);
  // Failures are not cached, so a bad answer is asked for again.
  if (!LABELS.includes(answer)) throw Object.assign(new Error(`"${answer}" is not a label`), { actualCost: tokens });
  return { label: answer, tokens };
}

const tokens = limiter({
  // A token is at least a byte, so this is the most that a call can use. The answer says what it did use.
  cost: ({ text }: Ticket) => Buffer.byteLength(PROMPT + text) + 32,
  actualCost: (result: { tokens: number }) => result.tokens,
  rate: { count: 200_000, perMs: 60_000 },
  total: 5_000_000,
  breaker: { failures: 5, probeMs: 5000 },
});

const isTemporary = (error: unknown) => !(error instanceof ApiError) || error.status === 429 || error.status >= 500;

const ticket = flow<Ticket>("ticket")
  .step("classify", classify, {
    as: "answer",
    cache: true,
    limit: tokens,
    concurrency: 16,
    timeoutMs: 30_000,
    retry: { attempts: 4, when: isTemporary },
  })
  .step("row", ({ id, text, answer }) => ({ id, text, label: answer.label }), { pure: true });

export default flow("tickets", { input: Params }).mapJoin(({ from }) => readCsv(from, { schema: Ticket }), ticket, {
  into: ({ to }) => writeCsv(to),
  onError: ({ rejects }) => writeCsv(rejects, { columns: ["input", "error"] }),
  maxFailures: "20%",
});
