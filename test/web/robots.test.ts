import { flow, run, toArray } from "millrace";
import { readSitemap, webClient } from "millrace/web";
import { describe, expect, it } from "vitest";
import { reply, serve, stayOnLoopback } from "./support.js";

stayOnLoopback();
const file = (body: string) => reply(200, {}, body);

describe("robots.txt", () => {
  const all = (rules: string) => `User-agent: *\n${rules}`;
  it.each([
    [all("Disallow: /*?filter["), ["/a?filter[x]=1", "/a?filter%5bx%5D=1"], ["/a?filter=1", "/filter["]],
    [all("Disallow: /%7Ejoe\nDisallow: /~ann"), ["/~joe", "/%7ejoe", "/%7Eann"], ["/joe"]],
    [all("Disallow: /caf%c3%a9\nDisallow: /ツ"), ["/café", "/%E3%83%84"], ["/cafe"]],
    [all("Disallow: /a%2Fb\nDisallow: /*%3F"), ["/a%2fb", "/x%3F"], ["/a/b", "/x?y"]],
    [all("Disallow: /x?to=https://a\nDisallow: /*=%2Fb"), ["/x?to=https%3A%2F%2Fa", "/y?to=%2Fb"], ["/x?to=b"]],
    [
      all("Disallow: /%2A.html\nDisallow: /a-%24\nDisallow: /b$c"),
      ["/*.html", "/a-$", "/b$c"],
      ["/x.html", "/a-", "/b"],
    ],
    [all("Disallow: /*.pdf$\nDisallow: /*?$"), ["/a.pdf", "/a.pdf.pdf", "/a?"], ["/a.pdf?x", "/a.pdf$", "/a"]],
    [all("Disallow: /a\nAllow: /a/b\nDisallow: /a/b/c\nDisallow: /t\nAllow: /t"), ["/a", "/a/b/c"], ["/a/b", "/t"]],
    ["User-agent: millrace\nSitemap: /s.xml\nUser-agent: other\nDisallow: /a", ["/a"], ["/b"]],
    [all("Disallow: /a\nSitemap: /s.xml\nDisallow: /b # c"), ["/a", "/b"], ["/c"]],
    ["User-agent: Millrace crawler\rDisallow: /a\rUser-agent: *\rDisallow: /b", ["/a"], ["/b"]],
    [
      "User-agent: millrace/2\nDisallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: MILLRACE\nDisallow: /c",
      ["/a", "/c"],
      ["/b"],
    ],
    ["Disallow: /a\nUser-agent: millrace-images\nDisallow: /b\nUser-agent: * all\nDisallow: /c", ["/c"], ["/a", "/b"]],
    [all("Disallow: /\nUser-agent: millrace\nDisallow:"), [], ["/a"]],
    [all(`Disallow: /${"*a".repeat(40)}b`), [], [`/${"a".repeat(2000)}`]],
  ])("is read as RFC 9309 says (%#)", async (text, forbidden, allowed) => {
    const { url } = await serve({ "/robots.txt": file(text) });
    const { isAllowed } = webClient();
    const passed = flow<string[]>("f").mapJoin(
      (paths) => paths,
      (path) => path.filter("robots", (path, context) => isAllowed(url + path, context)),
    );
    expect(await run(passed, [...forbidden, ...allowed])).toEqual(allowed);
  });
});

describe("a sitemap", () => {
  const index = (...names: string[]) =>
    file(`<sitemapindex>${names.map((name) => `<sitemap><loc>/${name}</loc></sitemap>`).join("")}</sitemapindex>`);
  const pages = (path: string) => file(`<urlset><url><loc>${path}</loc></url></urlset>`);
  const routes = {
    "/sitemap.xml": index("a", "blank", "html", "gone", "b"),
    "/a": pages("/1"),
    "/blank": file(""),
    "/html": "<!doctype html><html></html>",
    "/b": pages("/2"),
  };

  it("that an index lists and that cannot be read is one bad item", async () => {
    const { url } = await serve(routes);
    const { results, failures } = await run(
      flow<string>("f").collect(readSitemap, toArray(), { onError: toArray() }),
      url,
    );
    expect(results.map((entry) => entry.url)).toEqual([`${url}/1`, `${url}/2`]);
    expect(failures.map(({ input }) => input)).toEqual(["blank", "html", "gone"].map((name) => `${url}/${name}`));
    expect(failures[2].error.message).toContain("answered 404");
    await expect(run(flow<string>("f").collect(readSitemap), url)).rejects.toThrow("it is empty");
  });

  it("read outside a flow gives its good entries before the error", async () => {
    const { url } = await serve(routes);
    const seen: string[] = [];
    const read = async () => {
      for await (const entry of readSitemap(url)) seen.push(entry.url);
    };
    await expect(read()).rejects.toThrow("it is empty");
    expect(seen).toHaveLength(2);
  });

  it.each([
    `<rss><channel><link>/no</link><image><url>/no</url></image><item><atom:link href="/no"/><link>/1</link>
      <pubDate>Thu, 02 Jan 2020 00:00:00 GMT</pubDate></item></channel></rss>`,
    `<rdf:RDF><channel><link>/no</link></channel><item><link>/1</link><dc:date>2020-01-02</dc:date></item></rdf:RDF>`,
    `<feed><link href="/no"/><entry><link rel="edit" href="/no"/><source><link href="/no"/></source><link href="/1"/>
      <updated>2020-01-02T00:00:00Z</updated></entry></feed>`,
    `<urlset><url><xhtml:link rel="alternate" href="/no"/><loc>/1</loc><lastmod>2020-01-02</lastmod></url></urlset>`,
  ])("may be RSS or Atom (%#)", async (text) => {
    const { url } = await serve({ "/sitemap.xml": file(text) });
    const entries = await run(flow<string>("f").collect(readSitemap), url);
    expect(entries).toEqual([{ url: `${url}/1`, lastModified: new Date("2020-01-02") }]);
  });
});
