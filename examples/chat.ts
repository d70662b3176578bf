// As much of a client for an OpenAI-style API as classify-tickets.ts needs.
import { z } from "zod";

const Completion = z.object({
  choices: z.array(z.object({ message: z.object({ content: z.string() }) })).min(1),
  usage: z.object({ total_tokens: z.number() }),
});

export class ApiError extends Error {
  readonly status: number;
  /** Delays the retry, and holds back every other call under the same limiter. */
  readonly retryAfterMs: number;
  /** A refused request is not billed, so the limiter gives back what it had reserved. */
  readonly actualCost = 0;

  constructor({ status, headers }: Response) {
    super(`the API answered ${status}`);
    this.status = status;
    this.retryAfterMs = Number(headers.get("retry-after")) * 1000;
  }
}

/** Makes a function that puts one question to a model. */
export function chat(model: string, maxTokens: number) {
  return async (api: string, question: string, signal: AbortSignal) => {
    const response = await fetch(`${api}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY ?? ""}` },
      body: JSON.stringify({ model, max_tokens: maxTokens, messages: [{ role: "user", content: question }] }),
      signal,
    });
    const body = await response.text();
    if (!response.ok) throw new ApiError(response);
    const { choices, usage } = Completion.parse(JSON.parse(body));
    return { answer: choices[0].message.content.trim(), tokens: usage.total_tokens };
  };
}
