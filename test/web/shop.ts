import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { serve } from "./support.js";

type Routes = Parameters<typeof serve>[0];

/**
 * Serves `pages` behind a form login with a token. A session lasts for `lifetime` requests. As on many real sites, a
 * visitor without one is given a new cookie, and one who has logged in is sent away from the login page.
 */
export async function serveWithLogin(pages: Routes, lifetime = Infinity) {
  const site = { password: "hunter2", lifetime, logins: 0, tries: 0 };
  const sessions = new Map<string, { token: string; requestsLeft: number }>();

  const sessionOf = ({ headers }: IncomingMessage) => sessions.get(/sid=([^;]+)/.exec(headers.cookie ?? "")?.[1] ?? "");
  function begin(response: ServerResponse, requestsLeft: number) {
    const [id, session] = [randomUUID(), { token: randomUUID(), requestsLeft }];
    sessions.set(id, session);
    response.setHeader("set-cookie", `sid=${id}; Path=/; HttpOnly`);
    return session;
  }
  const send = (response: ServerResponse, location: string) => response.writeHead(302, { location }).end();
  const show = (response: ServerResponse, page: string) =>
    response.writeHead(200, { "content-type": "text/html" }).end(page);

  const server = await serve({
    "/robots.txt": pages["/robots.txt"] ?? "",
    "/account": "Welcome",
    "/login": async (response, request) => {
      const session = sessionOf(request);
      if (request.method === "POST") {
        site.tries++;
        const form = new URLSearchParams(await text(request));
        if (form.get("token") === session?.token && form.get("password") === site.password) {
          site.logins++;
          begin(response, site.lifetime);
          return send(response, "/account");
        }
      } else if (session && session.requestsLeft > 0) return send(response, "/account");
      const { token } = begin(response, 0);
      return show(response, `<form method=post action=/login><input type=hidden name=token value=${token}></form>`);
    },
    "*": (response, request, visit) => {
      const session = sessionOf(request);
      if (request.url === "/logout" && session) session.requestsLeft = 0;
      if (!session || session.requestsLeft-- <= 0) return send(response, "/login");
      const page = pages[request.url!] ?? pages["*"];
      return typeof page === "string" ? show(response, page) : page(response, request, visit);
    },
  });
  return Object.assign(site, server, { endSessions: () => sessions.clear() });
}
