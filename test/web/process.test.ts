import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createSecureServer } from "node:https";
import { connect, createServer, type AddressInfo, type Server } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { run } from "millrace";
import { CommandError } from "millrace/shell";
import { fetchPage, WebError } from "millrace/web";
import { expect, it, onTestFinished } from "vitest";
import { fetching, running, withClientLimit, withLimiter } from "./fixtures/offloaded.js";
import { html, serve, serveProxy, stayOnLoopback, temporaryFolder } from "./support.js";

stayOnLoopback();
const HAS_OPENSSL = spawnSync("openssl", ["version"]).status === 0;

/** Runs a program, which has to end by itself, and gives what it prints. */
async function outputOf(program: string, env = {}) {
  const options = { env: { ...process.env, ...env }, timeout: 20_000 };
  return (await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], options)).stdout.trim();
}

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

it("gives the same results and errors on a thread and from a journal", async () => {
  const { url } = await serve({ "/": html("<a href=é>") });
  const options = () => ({
    module: new URL("fixtures/offloaded.js", import.meta.url),
    threads: 1,
    journal: join(temporaryFolder(), "run.db"),
  });
  const [web, shell] = [options(), options()];
  for (let pass = 0; pass < 2; pass++) {
    const pages: any = await run(fetching, [url, "nonsense"], web);
    expect(pages.results).toStrictEqual([{ ...(await fetchPage(url)), headers: pages.results[0].headers }]);
    expect(pages.failures[0].error.cause).toBeInstanceOf(WebError);
    const commands: any = await run(running, [["echo", "hi"], ["false"]], shell);
    expect(commands).toMatchObject({ results: [{ stdout: "hi" }], failures: [{ error: { cause: { exitCode: 1 } } }] });
    expect(commands.failures[0].error.cause).toBeInstanceOf(CommandError);
  }
});

it("refuses stated host limits on a thread, where a limiter holds", async () => {
  const { url } = await serve({ "/": "here" });
  const options = { module: new URL("fixtures/offloaded.js", import.meta.url), threads: 1 };
  await expect(run(withClientLimit, url, options)).rejects.toThrow("give the step a limiter");
  expect(await run(withLimiter, url, options)).toMatchObject({ text: "here" });
});

it("loads no HTTP client to parse", async () => {
  const program = `import { createRequire } from "node:module";
    import { extractLinks } from "millrace/web";
    extractLinks("<a href=x>");
    console.log(Object.keys(createRequire(import.meta.url).cache).filter((path) => path.includes("undici")).length)`;
  expect(await outputOf(program)).toBe("0");
});

it("lets the process end after a cancel, though a handshake still hangs", async () => {
  const port = await listen(createServer((socket) => socket.on("error", () => {}).resume()));
  const program = `import { flow, run } from "millrace";
    import { fetchPage } from "millrace/web";
    const signal = AbortSignal.timeout(700);
    await run(flow("f").step(fetchPage), "https://127.0.0.1:${port}", { signal }).catch(({ code }) => console.log(code))`;
  expect(await outputOf(program)).toBe("CANCELLED");
});

it.skipIf(!HAS_OPENSSL)(
  "speaks HTTPS, directly and through a proxy, but only to a server that it can trust",
  async () => {
    const [key, cert] = ["key", "cert"].map((name) => join(temporaryFolder(), name));
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    spawnSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert]);
    const port = await listen(
      createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_, response) => response.end("safe")),
    );
    const proxy = await serveProxy({});
    let tunnels = 0;
    proxy.server.on("connect", (_, socket) => {
      tunnels++;
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
    });

    const url = `https://127.0.0.1:${port}`;
    await expect(fetchPage(url)).rejects.toThrow(/self.signed/);
    const program = `import { webClient } from "millrace/web";
    for (const proxy of [false, "${proxy.url}"]) console.log((await webClient({ proxy }).fetchPage("${url}")).text)`;
    expect(await outputOf(program, { NODE_EXTRA_CA_CERTS: cert })).toBe("safe\nsafe");
    expect(tunnels).toBe(1);
  },
);
