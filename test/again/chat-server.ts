import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const LABELS = ["billing", "bug", "delivery", "other"];

/** What a ticket should be labelled. Its text ends in its number. */
export const labelOf = (text: string) => LABELS[Number(/\d+$/.exec(text)![0]) % LABELS.length];

/** What goes wrong with a request, if anything does. */
export type Fault = "outage" | "quota" | "nonsense" | "hang up" | undefined;

/** An OpenAI-style API. It bills for nonsense too. */
export async function startChatServer() {
  const server = createServer((request, response) => {
    void json(request).then(({ messages: [{ content }] }: any) => {
      const text = content.split("\n").at(-1);
      const fault = chat.faultOf(text, chat.asked.push(text));
      if (fault === "hang up") return request.socket.destroy();
      if (fault === "outage") return response.writeHead(503).end();
      if (fault === "quota") return response.writeHead(429, { "retry-after": "0.02" }).end();
      const tokens = Math.ceil(content.length / 4) + 2;
      const message = { role: "assistant", content: fault ? "As a language model" : labelOf(text) };
      chat.billed += tokens;
      response.end(JSON.stringify({ choices: [{ message }], usage: { total_tokens: tokens } }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const chat = {
    api: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    asked: [] as string[],
    billed: 0,
    faultOf: (_text: string, _request: number): Fault => undefined,
  };
  return chat;
}
