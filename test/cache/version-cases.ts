/**
 * Each case is a module whose default export is a step's function, with the files that it imports. `«a|b»` is `a` at
 * first, and `b` after the edit. It may export `cache` (the step's option) and `params` (the run's input).
 */
type Files = string | Record<string, string>;

const OPENAI = (options: string, model = "small") => `import OpenAI from "openai";
  const client = new OpenAI({ baseURL: process.env.SERVER, apiKey: "k", maxRetries: 0, ${options} });
  export default async (text) => (await client.chat.completions.create({ model: "${model}", messages: [text] })).id;`;
const ZOD = (field: string, entry = "zod") => `import { z } from "${entry}";
  const Answer = z.object({ label: ${field}, tags: z.array(z.string()).optional() });
  export default (text) => Answer.safeParse({ label: text }).success;`;
const CLIENT = (options: string) => `import { Client } from "client";
  const client = new Client({ ${options} });
  export default (text) => client.ask(text);`;

/** Stand-ins for the habits of packages. */
export const PACKAGES = {
  "node_modules/client/package.json": `{ "type": "module", "main": "index.js" }`,
  "node_modules/client/index.js": `import { Agent } from "node:http"; import { EventEmitter } from "node:events";
    import { randomUUID } from "node:crypto";
    class Link extends EventEmitter { port = Math.random(); }
    export class Client extends EventEmitter {
      #region; #calls = 0; socket = null; idle = []; stats = { sent: 0 }; id = randomUUID();
      constructor({ region, temperature }) { super(); this.#region = region; this.temperature = temperature; }
      ask(text) {
        this.#calls++; this.stats.sent += 1; this.socket ??= new Agent(); this.usedAt = Date.now();
        this.idle.push({ link: new Link() }); this.on("x" + this.#calls, () => {});
        return text;
      }
    }
    export const logger = new (class { bindings = "pid " + process.pid; info() { return this.bindings; } })();`,
  "node_modules/wrap/index.js": `let total = 0;
    exports.memoize = function (fn) { const seen = new Map(); let calls = 0;
      return (x) => { calls++; total++; if (!seen.has(x)) seen.set(x, fn(x)); return seen.get(x); }; };
    exports.template = function (text) { return (x) => text.replace("$", x); };
    exports.shout = (x) => x + inner();
    exports.whisper = (x) => x + "«.|...»";
    function inner() { return "«!|!!»"; }`,
};

/** Edits that must miss, each with what the notice names. */
export const CHANGES: Record<string, [named: string, files: Files]> = {
  "its own code": ["the code of the step", `export default (x) => x «+|-» 1;`],
  "a literal false": ["the code of the step", `export default (x) => [x, «false|null»];`],
  "the variable that is used": ["the code of the step", `export default (x) => { const a = 1, b = 2; return «a|b»; };`],
  "a shorthand property": ["the code of the step", `export default («a|b») => ({ «a|b» });`],
  "space in a template": ["the code of the step", "export default (x) => `a« |  »${x}`;"],
  "a constant": ["PROMPT", `const PROMPT = "«a|b»"; export default (x) => PROMPT + x;`],
  "the type of a constant": ["N", `const N = «1|"1"»; export default (x) => x + N;`],
  "two constants that swap": ["A, B", `const [A, B] = «[1, 2]|[2, 1]»; export default () => A - B;`],
  "a member": ["config.model", `const config = { model: "«a|b»" }; export default () => config?.model;`],
  "a destructured member": [
    "config.model",
    `const config = { model: "«a|b»" }; export default () => { const { model } = config; return model; };`,
  ],
  "a computed member": ["table", `const table = { x: «1|2» }; export default (key) => table[key];`],
  "a default argument": ["N", `const N = «1|2»; export default (x, context, n = N) => n;`],
  "a named import": [
    "the code of clean",
    {
      "step.js": `import { clean } from "./b.js"; export default (x) => clean(x);`,
      "b.js": `export const clean = (x) => x.«trim|trimEnd»();`,
    },
  ],
  "a default import's constant": [
    "N",
    {
      "step.js": `import f from "./b.js"; export default (x) => f(x);`,
      "b.js": `const N = «1|2»; export default function (x) { return x + N; }`,
    },
  ],
  "a namespace import": [
    "the code of b.f",
    {
      "step.js": `import * as b from "./b.js"; export default (x) => b.f(x);`,
      "b.js": `export function f() { return «1|2»; }`,
    },
  ],
  "a whole namespace": [
    "b",
    { "step.js": `import * as b from "./b.js"; export default (x) => b[x];`, "b.js": `export const x = «1|2»;` },
  ],
  "a CommonJS helper": [
    "N",
    {
      "step.js": `import b from "./b.cjs"; export default (x) => b.f(x);`,
      "b.cjs": `const c = require("./c.cjs"); exports.f = (x) => c(x);`,
      "c.cjs": `const N = «1|2»; module.exports = (x) => x + N;`,
    },
  ],
  "a factory's argument": ["model", `const make = (model) => (x) => model + x; export default make("«a|b»");`],
  "the inner of two variables": [
    "n",
    `const n = 0; export const other = () => n; export default ((n) => () => n)(«1|2»);`,
  ],
  "mutual recursion": [
    "the code of odd",
    `function even(n) { return n ? odd(n - 1) : 1; } function odd(n) { return n ? even(n - 1) : «0|2»; } export default () => even(3);`,
  ],
  "a cycle": ["a", `const a = { n: «1|2» }; a.self = { a }; export default () => Object.keys(a);`],
  "a function in data": [
    "the code of tools",
    `const tools = [{ run: () => «1|2» }]; export default () => tools.map((tool) => tool.run());`,
  ],
  "the name of a function in data": [
    "tools",
    `function «a|b»() {} const tools = [«a|b»]; export default () => tools.map((tool) => tool.name);`,
  ],
  "a step behind a proxy": ["the code of the step", `export default new Proxy(() => «1|2», {});`],
  "a map": ["rates", `const rates = new Map([["x", «1|2»]]); export default (x) => rates.get(x);`],
  "a set": ["stop", `const stop = new Set(["«a|b»"]); export default (x) => stop.has(x);`],
  "a pattern's flags": [
    "WORD",
    `const WORD = /x/«g|gi»; export default (x) => { WORD.lastIndex = 0; return WORD.test(x); };`,
  ],
  "a date": ["since", `const since = new Date(«1|2»); export default () => since.getTime();`],
  "a URL": ["base", `const base = new URL("http://«a|b».test"); export default (x) => new URL(x, base).href;`],
  bytes: ["salt", `const salt = Buffer.from("«a|b»"); export default () => salt.toString("hex");`],
  "a formatter": ["money", `const money = new Intl.NumberFormat("«en|de»"); export default () => money.format(1.5);`],
  "a settled promise": ["ready", `const ready = Promise.resolve(«1|2»); export default async () => await ready;`],
  "a proxy": ["p", `const p = new Proxy({ n: «1|2» }, {}); export default () => p.n;`],
  "a getter": ["o.base", `const o = { base: «1|2», get n() { return this.base; } }; export default () => o.n;`],
  "a private field": [
    "c.#model",
    `class C { #model; constructor(m) { this.#model = m; } ask() { return this.#send(); } #send() { return this.#model; } } const c = new C("«a|b»"); export default () => c.ask();`,
  ],
  "a private method": [
    "the code of c.#send",
    `class C { ask() { return this.#send(); } #send() { return «1|2»; } } const c = new C(); export default () => c.ask();`,
  ],
  "an instance that is handed on": [
    "c.#m",
    `class C { #m = «1|2»; calls = 0; ask() { this.calls++; return this.#m; } } const c = new C(); const use = (it) => it.ask(); export default () => use(c);`,
  ],
  "an arrow in a field": [
    "c.m",
    `class C { m = «1|2»; ask = () => this.m; } const c = new C(); export default () => c.ask();`,
  ],
  "a base class": [
    "the code of A",
    `class A { f() { return «1|2»; } } class B extends A {} export default () => new B().f();`,
  ],
  "a method called through super": [
    "the code of b",
    `class A { f() { return «1|2»; } } class B extends A { f() { return super.f(); } } const b = new B(); export default () => b.f();`,
  ],
  "a static field": ["A", `class A { f() { return A.n; } } A.n = «1|2»; export default () => new A().f();`],
  "a method of an old-style class": [
    "the code of A",
    `function A() {} A.prototype.f = function () { return «1|2»; }; export default () => new A().f();`,
  ],
  "a bound object": [
    "the step.m",
    `class C { m = «1|2»; ask() { return this.m; } } const c = new C(); export default c.ask.bind(c);`,
  ],
  "a bound argument": [
    "the bound arguments of the step",
    `const f = (m, x) => m + x; export default f.bind(null, «1|2»);`,
  ],
  "a promisified function": [
    "the code of f",
    `import { promisify } from "node:util"; const f = promisify((done) => done(null, «1|2»)); export default () => f();`,
  ],
  "one of Node's functions": [
    "the code of f",
    `import { «basename|dirname» as f } from "node:path"; export default (x) => f(x);`,
  ],
  "one of Node's wrappers": [
    "the code of f",
    `import zlib from "node:zlib"; import { promisify } from "node:util"; const f = promisify(zlib.«gzip|deflate»); export default (x) => f(x);`,
  ],
  "a standard function": ["Math.max, Math.min", `export default () => Math.«min|max»(1, 2);`],
  "an environment variable": ["process.env.A", `process.env.A = "«a|b»"; export default () => process.env.A;`],
  "a destructured environment variable": [
    "env.B",
    `import { env } from "node:process"; env.B = "«a|b»"; export default () => { const { B } = env; return B; };`,
  ],
  "a global of the user's": ["setting", `globalThis.setting = «1|2»; export default () => setting;`],
  "how a resource opens": [
    "URL",
    `import { resource } from "millrace"; const URL = "«a|b»"; const db = resource("db", () => URL); export default (x, { use }) => use(db);`,
  ],
  "a Zod field": ["Answer", ZOD(`z.enum(["a", "«b|c»"])`)],
  "a Zod check": ["Answer", ZOD(`z.string().min(«1|2»)`)],
  "a Zod description": ["Answer", ZOD(`z.string().describe("«a|b»")`)],
  "a Zod default": ["Answer", ZOD(`z.string().default("«a|b»")`)],
  "a Zod refinement": ["the code of Answer", ZOD(`z.string().refine((s) => s.length > «1|2»)`)],
  "a Zod superRefine": ["the code of Answer", ZOD(`z.string().superRefine((s) => void «s.length|s.at»)`)],
  "a Zod 3 check": ["Answer", ZOD(`z.string().min(«1|2»)`, "zod/v3")],
  "a Valibot check": [
    "Answer",
    `import * as v from "valibot"; const Answer = v.object({ a: v.pipe(v.string(), v.minLength(«1|2»)) }); export default (a) => v.safeParse(Answer, { a }).success;`,
  ],
  "OpenAI's model": ["the code of the step", OPENAI("", "«small|large»")],
  "OpenAI's URL": ["client.baseURL, client._options", OPENAI(`baseURL: process.env.SERVER + "/«a|b»"`)],
  "OpenAI's key, which may be another account's": ["client._options, client.apiKey", OPENAI(`apiKey: "«a|b»"`)],
  "a client's private setting": ["client.#region", CLIENT(`region: "«a|b»"`)],
  "a client's number": ["client.temperature", CLIENT(`temperature: «0|1»`)],
  "a function that a package wraps": [
    "N",
    `import wrap from "wrap"; const N = «1|2»; const f = wrap.memoize((x) => x + N); export default (x) => f(x);`,
  ],
  "a package's template": [
    "f",
    `import { template } from "wrap"; const f = template("«a|b» $"); export default (x) => f(x);`,
  ],
  "a package function's text": [
    "the code of whisper",
    `import { whisper } from "wrap"; export default (x) => whisper(x);`,
  ],
  "a web client's header": [
    "web.fetchJson",
    `import { webClient } from "millrace/web"; const web = webClient({ headers: { a: "«a|b»" }, scope: () => true, allowPrivate: true }); export default async (x, context) => (await web.fetchJson(process.env.SERVER, context)).status;`,
  ],
  "a step of a flow that it runs": [
    "the code of inner",
    `import { flow, run } from "millrace"; const inner = flow("inner").step("a", (x) => x + «1|2»); export default (x) => run(inner, x);`,
  ],
  "the key function": [
    "the code of its key",
    `export const cache = { key: (x) => x.«trim|toString»() }; export default (x) => x;`,
  ],
  "a constant, with a key": [
    "N",
    `let calls = 0; const N = «1|2»; export const cache = { key: (x) => x }; export default () => (calls++, N);`,
  ],
  "the stated version": ["its version", `export const cache = { version: "«1|2»" }; export default (x) => x;`],
};

/** The same for members of `params()`, which no `version` can override. */
export const PARAMS_CHANGES: Record<string, [named: string, files: Files]> = Object.fromEntries(
  Object.entries({
    "a member": `export default (x, context) => context.params().model;`,
    "a destructured member": `export default (x, { params }) => { const { model } = params(); return model; };`,
    "a member under another name": `export default (x, { params: get }) => { const all = get(); return all.model.trim(); };`,
    "a member that a helper reads": `const pick = (c) => c.params().model; export default (x, c) => pick(c);`,
    "a member of params handed to a helper": `const pick = ({ model }) => model; export default (x, c) => pick(c.params());`,
    "a member that a resource reads": `import { resource } from "millrace"; const r = resource("r", ({ params }) => params().model); export default (x, c) => c.use(r);`,
    "a member that a web client reads": `import { webClient } from "millrace/web"; const web = webClient((p) => ({ headers: { a: p.model }, scope: () => true, allowPrivate: true })); export default async (x, c) => (await web.fetchJson(process.env.SERVER, c)).status;`,
    "a member, with a version": `export const cache = { version: "1" }; export default (x, c) => c.params().model;`,
  }).map(([name, text]) => [
    name,
    ["params().model", `export const params = { model: "«a|b»", file: "«c|d»" }; ${text}`],
  ]),
);

/** Edits that must not miss. */
export const NON_CHANGES: Record<string, Files> = {
  "comments and layout": `export default «(x)=>{return [x,'a',1e3]}|(x) => {\n  // why\n  return [(x), "a", 1000,];\n}»;`,
  "the names of variables": `const «A|B» = 1; export default («x|y») => «x|y» + «A|B»;`,
  "an unused helper": {
    "step.js": `import * as b from "./b.js"; export default () => b.f();`,
    "b.js": `export const f = () => 1; export const g = () => «1|2»;`,
  },
  "an unused CommonJS helper": {
    "step.js": `import b from "./b.cjs"; export default () => b.f();`,
    "b.cjs": `module.exports = { f: () => 1, g: () => «1|2» };`,
  },
  "an unused member": `const config = { a: 1, b: «1|2» }; export default () => { const c = config; return c.a; };`,
  "an unused method": `class C { a() { return 1; } b() { return «1|2»; } } const c = new C(); export default () => c.a();`,
  "a variable that is shadowed": `export const n = «1|2»; export default (n) => ({ n: n.n });`,
  "another environment variable": `process.env.C = "«a|b»"; export default () => process.env.D;`,
  "a member of params that is not read": `export const params = { a: 1, b: «1|2» }; export default (x, c) => c.params().a;`,
  "params, to a row with a field of that name": `export const params = { a: «1|2» }; export default (row) => row.params;`,
  "params, to the default web client": `import { fetchJson } from "millrace/web"; export const params = { a: «1|2» }; export default async (x, c) => x || fetchJson(x, c);`,
  "an instance's own counter and log": `class C { calls = «0|5»; log = []; ask(x) { this.calls++; this.log.push(x); return x; } } const c = new C(); export default (x) => c.ask(x);`,
  "how a resource closes": `import { resource } from "millrace"; let closed = 0; const r = resource("r", () => 1, () => (closed += «1|2»)); export default (x, c) => c.use(r);`,
  "what a package's function calls": `import { shout } from "wrap"; export default (x) => shout(x);`,
  "a logger": `import { logger } from "client"; export default (x) => { logger.info(x); console.debug; return x; };`,
  "a file that it writes": `import fs from "node:fs"; export default (x) => fs.appendFileSync(process.env.LOG, x);`,
  "a package that it imports as it runs": `export default async (x) => (await import("node:path")).basename(x);`,
  "code, with a version": `export const cache = { version: 1 }; export default () => «1|2»;`,
  "what it changes, with a key": `let calls = «0|1»; const seen = [«|1»]; export const cache = { key: (x) => x }; export default (x) => { seen.push(calls++); return seen.length; };`,
};

/** Steps that are refused until they have a version or a key, each with the reason. */
export const REFUSALS: Record<string, Files> = {
  "assigns the outer variable calls": `let calls = 0; export default () => calls++;`,
  "assigns the outer variable last": `let last; const keep = (x) => { [last] = [x]; }; export default (x) => keep(x);`,
  "changes stats.calls": `const stats = { calls: 0 }; export default () => { const s = stats; s.calls += 1; };`,
  "changes seen": `const seen = new Set(); export default (x) => void seen.add(x);`,
  "changes counts": `const counts = {}; export default (x) => { counts[x] = 1; };`,
  "changes merged": `const merged = {}; export default (x) => void Object.assign(merged, { x });`,
  "changes c.n": `class C { n = 0; next() { return ++this.n; } } const c = new C(); export default () => c.next();`,
  "changes c.history": `class C { history = []; ask(x) { this.history.push(x); return this.history.join(); } } const c = new C(); export default (x) => c.ask(x);`,
  "reads files (readFileSync)": `import { readFileSync } from "node:fs"; export default (x) => x || readFileSync(x);`,
  "reads files (fs.promises.readFile)": `import fs from "node:fs"; export default (x) => x || fs.promises.readFile(x);`,
  "reads files (read)": `import fs from "node:fs"; import { promisify } from "node:util"; const read = promisify(fs.readFile); export default (x) => x || read(x);`,
  "reads files (node:fs)": `export default async (x) => x || (await import("node:fs")).readFileSync(x);`,
  "reads files (readCsv)": `import { readCsv } from "millrace/files"; export default (x) => x || readCsv(x);`,
  "runs other programs (exec)": `import { exec } from "millrace/shell"; export default (x) => x || exec(x);`,
  "reads an async context": `import { AsyncLocalStorage } from "node:async_hooks"; const user = new AsyncLocalStorage(); export default () => user.getStore();`,
  "reads environment variables that it does not name": `export default (x) => process.env[x];`,
  "loads a module of yours": `export default async (x) => x || import("./b.js");`,
  "uses the `this` of the code around it": `class C { n = 1; make() { return () => this.n; } } export default new C().make();`,
  "uses the `this` of the code around it (b.f)": `class B { constructor(f) { this.f = f; } } class A { n = 1; b = new B(() => this.n); } const { b } = new A(); export default () => b.f();`,
  "uses weak, whose content cannot be read": `const weak = new WeakMap(); export default (x) => weak.has(x);`,
  "uses numbers, whose content cannot be read": `const numbers = [1, 2].values(); export default () => numbers.next().value;`,
  "uses eval": `export default (x) => eval("1");`,
};
