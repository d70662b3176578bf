import { unescape } from "node:querystring";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { flow, run } from "millrace";
import { extractLinks, normalizeUrl, readSitemap, select, selectOne, summarizePage } from "millrace/web";
import { SaxesParser } from "saxes";
import { requestedPause } from "../../src/web/http/retry.js";
import { describe, expect, it } from "vitest";
import { itemsOf, reply, serve, stayOnLoopback } from "./support.js";

stayOnLoopback();
const url = "http://a.test/dir/page";
const SEED = { seed: 6, numRuns: 1000 };
const soup = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 25 }).map((all) => all.join(""));

describe("normalizeUrl", () => {
  it.each([
    ["HTTP://A.test:80", "http://a.test/"],
    [" https://me:pass@a.test:443/x/../y?#top", "https://a.test/y"],
    ["http://a.test/%7euser/%2f%c3%a9é?q=%41%26", "http://a.test/~user/%2F%C3%A9%C3%A9?q=A%26"],
    ["http://bücher.test/a/?b=1&a=2", "http://xn--bcher-kva.test/a/?b=1&a=2"],
    ["mailto:me@a.test", undefined],
    ["/relative", undefined],
  ])("makes %s into %s", (given, expected) => expect([given].map(normalizeUrl)).toEqual([expected]));

  it("resolves, drops and sorts when asked", () => {
    const options = { base: url, dropParams: [/^utm_/g, "sid"], sortParams: true };
    expect(normalizeUrl("x?z=a+b&utm_a=1&utm_b=2&sid&a=2&a=1", options)).toBe("http://a.test/dir/x?a=2&a=1&z=a+b");
    expect(normalizeUrl("x?sid=1", options)).toBe("http://a.test/dir/x");
  });

  it("changes nothing the second time", () => {
    const paths = soup("/", ".", "..", "%2e", "%", "2", "5", "e", "%25", "%32", "?", "#", " ", "é", "\\", "&", "@");
    const isStable = (path: string) => {
      const once = normalizeUrl(`http://a.test/${path}`)!;
      expect(normalizeUrl(once)).toBe(once);
    };
    fc.assert(fc.property(paths, isStable), SEED);
  });

  it("leaves a URL naming what it named", () => {
    const meaning = ({ origin, pathname, searchParams }: URL) => [
      origin,
      pathname.split("/").map(unescape),
      [...searchParams],
    ];
    const rest = soup(
      "/",
      ".",
      "%2e",
      "%2F",
      "%41",
      "%",
      "4",
      "1",
      "%3f",
      "%26",
      "%2b",
      "+",
      "?",
      "=",
      "&",
      "#",
      " ",
      "é",
    );
    const isSame = (path: string) => {
      const given = new URL(`http://a.test/${path}`);
      expect(meaning(new URL(normalizeUrl(given)!))).toEqual(meaning(given));
    };
    fc.assert(fc.property(rest, isSame), SEED);
  });
});

describe("summarizePage", () => {
  it("finds the links that a browser would, each once", () => {
    const text = `<A HREF=one>1</A><a href='one#x'><a href=" /two?a=1&amp;b=2&copy=3\n" href="no"><a name=x><a href="">
      <a href="//b.test"><a href="javascript:go()"><a href="http://"><link href="no.css"><!-- <a href="no"> -->
      <script>"<a href='no'>"</script><textarea><a href="no"></textarea>`;
    expect(extractLinks({ url, text })).toEqual([
      "http://a.test/dir/one",
      "http://a.test/two?a=1&b=2&copy=3",
      url,
      "http://b.test/",
    ]);
  });

  it("reads the head", () => {
    const text = `<svg><title>Icon</title></svg><title> Tea &amp;\n cake </title><title>Second</title><base href="/v2/">
      <meta name="Description" content="Good"/><meta name=robots content="NoIndex, nofollow"><link rel=canonical href=x>`;
    expect(summarizePage({ url, text })).toEqual({
      title: "Tea & cake",
      description: "Good",
      canonical: "http://a.test/v2/x",
      robots: ["noindex", "nofollow"],
      links: [],
    });
  });

  it("refuses a page whose links would be many times its size", () => {
    const links = Array.from({ length: 2000 }, (_, n) => `<a href=${n}></a>`).join("");
    expect(() => extractLinks(`<base href=${url}/${"x".repeat(100_000)}/>${links}`)).toThrow("over 128 MiB");
  });

  it("takes any depth", () => {
    expect(extractLinks({ url, text: `${"<div>".repeat(300_000)}<a href=x>` })).toHaveLength(1);
  });
});

describe("select", () => {
  const text = `<table><tr class=row><td>Tea<br>pot <script>no</script><td><a href="../tea?a&amp;b">2 &lt; 3</a>
    <tr class=row><td>Cake<td><img src=cake.png></table><script type="application/ld+json">{"a":  1}</script>`;

  it("gives plain data, in which to select again", () => {
    const rows = structuredClone(select({ url, text }, "tr.row"));
    expect(rows.map((row) => select(row, "> td").map(({ text }) => text))).toEqual([
      ["Tea pot", "2 < 3"],
      ["Cake", ""],
    ]);
    expect(rows.map((row) => selectOne(row, "a, img")?.link)).toEqual([
      "http://a.test/tea?a&b",
      "http://a.test/dir/cake.png",
    ]);
    expect(selectOne(rows[0], "tr")).toBeUndefined();
    expect(selectOne(text, "script[type]")).toMatchObject({ tag: "script", text: '{"a":  1}' });
  });

  it("sees a page's text change", () => {
    const page = { text: "<p>one" };
    selectOne(page, "p");
    page.text = "<p>two";
    expect(selectOne(page, "p")?.text).toBe("two");
  });

  it("names a bad selector, and refuses endless nesting", () => {
    expect(() => select(text, "td[")).toThrow("'td[' is not a CSS selector");
    expect(select(`${"<div>".repeat(1000)}x`, ":root")[0].text).toBe("x");
    expect(() => select("<div>".repeat(300_000), "p")).toThrow("nested more than 1024 deep");
  });
});

describe("readSitemap", () => {
  const list = (root: string, item: string, locs: string[]) =>
    `<?xml version="1.0"?>\n<${root}>${locs.map((loc) => `<${item}><loc>${loc}</loc></${item}>`).join("")}</${root}>`;
  const file = (body: string | Buffer) => reply(200, {}, body);

  it("goes from robots.txt through indexes, gzip and text, in a flow", async () => {
    const routes = {};
    const { url } = await serve(routes);
    Object.assign(routes, {
      "/robots.txt": file(`Sitemap: ${url}/index.xml`),
      "/index.xml": file(list("sitemapindex", "sitemap", ["/a.xml.gz", "/b.txt", "/index.xml", "/c.xml"])),
      "/a.xml.gz": file(gzipSync(list("urlset", "url", [`\n ${url}/1?a&amp;b&c `, `<![CDATA[${url}/2]]>`, ""]))),
      "/b.txt": file(`\ufeff${url}/3\r\n\r\n`),
      "/c.xml": file(`<s:urlset><s:url><s:loc>/4</s:loc><s:lastmod>2020-01-02</s:lastmod>
        <image:image><image:loc>/no.png</image:loc></image:image></s:url></s:urlset>`),
    });
    const entries = await run(flow<string>("map").collect(readSitemap), url);
    expect(entries.map((entry) => entry.url.slice(url.length))).toEqual(["/1?a&b&c", "/2", "/3", "/4"]);
    expect(entries[3].lastModified).toEqual(new Date("2020-01-02"));
  });

  it("agrees with a strict XML parser, and takes no part of a file for the whole", async () => {
    let body = "";
    const { url } = await serve({ "*": (response) => response.end(body) });
    const loc = soup(
      "a",
      "é",
      "/",
      "?",
      "&amp;",
      "&#x41;",
      "&lt;",
      "<![CDATA[&amp;<]]>",
      "<!-- </loc> -->",
      "<?pi ?>",
      "\n",
    );
    const other = fc.constantFrom("", " ", "<priority>1</priority>", "<x a='>'/>", "<image><loc>/no</loc></image>");
    const entry = fc.tuple(other, loc, other).map(([a, text, b]) => `<url>${a}<loc>/p${text}</loc>${b}</url>`);
    const read = (text: string) => ((body = text), itemsOf(readSitemap(`${url}/map.xml`)));
    const agrees = async (entries: string[], cut: number) => {
      const xml = `<urlset>${entries.join("")}</urlset>`;
      const [path, locs] = [[], []] as string[][];
      const onText = (text: string) => path.join() === "urlset,url,loc" && (locs[locs.length - 1] += text);
      const parser = new SaxesParser();
      parser.on("opentag", ({ name }) => path.push(name) === 2 && locs.push(""));
      parser.on("closetag", () => path.pop());
      parser.on("text", onText);
      parser.on("cdata", onText);
      parser.write(xml).close();
      expect((await read(xml)).map((each) => each.url)).toEqual(locs.map((each) => normalizeUrl(each, { base: url })));
      await expect(read(xml.slice(0, cut % xml.length))).rejects.toMatchObject({ code: "BAD_BODY" });
    };
    await fc.assert(fc.asyncProperty(fc.array(entry, { maxLength: 4 }), fc.nat(), agrees), { ...SEED, numRuns: 60 });
  });

  it("tries /sitemap.xml for a site that declares none", async () => {
    const { url } = await serve({ "/sitemap.xml": file(list("urlset", "url", ["/1"])) });
    expect(await itemsOf(readSitemap(url))).toEqual([{ url: `${url}/1` }]);
    expect(await itemsOf(readSitemap((await serve({})).url))).toEqual([]);
  });

  it.each([
    [reply(404), "answered 404"],
    [file("<!doctype html><html></html>"), "it starts with <html>"],
    [file(""), "it is empty"],
    [file("Not found"), "neither XML nor a URL"],
    [file("<urlset><url><loc>/1</loc></url>"), "cut short"],
    [file(`<urlset>${"<a>".repeat(99)}`), "nested"],
  ])("says why a file is no sitemap (%#)", async (route, problem) => {
    const { url } = await serve({ "*": route });
    await expect(itemsOf(readSitemap(`${url}/map.xml`))).rejects.toThrow(problem);
  });
});

describe("Retry-After", () => {
  const pauseFor = (value: string, date?: Date) =>
    requestedPause({
      status: 503,
      body: undefined,
      headers: { "retry-after": value, ...(date && { date: date.toUTCString() }) },
    });

  it("is read in each of HTTP's three forms of date", () => {
    const agrees = (seconds: number, wait: number) => {
      const due = new Date((seconds + wait) * 1000);
      const [weekday, day, month, year, time] = due.toUTCString().split(/,? /);
      const longDay = ["Sun", "Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur"][due.getUTCDay()];
      const forms = [
        due.toUTCString(),
        `${longDay}day, ${day}-${month}-${year.slice(2)} ${time} GMT`,
        `${weekday} ${month} ${day.replace(/^0/, " ")} ${time} ${year}`,
      ];
      for (const form of forms) expect(pauseFor(form, new Date(seconds * 1000))).toBe(Math.max(wait, 0) * 1000);
    };
    fc.assert(fc.property(fc.integer({ min: 1e9, max: 2.4e9 }), fc.integer({ min: -1e6, max: 1e6 }), agrees), SEED);
  });

  it("asks for nothing if it is neither a date nor seconds", () => {
    const junk = soup("soon", "May", " ", "-", ".", ",", "1", "3000", "e", "GMT").filter(
      (text) => !/^ *\d+(\.\d+)? *$/.test(text),
    );
    fc.assert(
      fc.property(junk, (text) => pauseFor(text) === 0),
      SEED,
    );
  });
});
