import fc from "fast-check";
import { extractLinks, fetchPage, select, selectOne, summarizePage } from "millrace/web";
import { describe, expect, it } from "vitest";
import { html, serve, stayOnLoopback } from "./support.js";

stayOnLoopback();
const url = "http://a.test/dir/page";
const SEED = { seed: 17, numRuns: 2000 };
const soup = (pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: "max" }).map((all) => all.join(""));
const texts = (markup: Parameters<typeof select>[0], selector: string) =>
  select(markup, selector).map(({ text }) => text);

describe("the tree", () => {
  it("is the one that a browser builds", () => {
    expect(texts("<table><tr><td><font>a<td><font>b</table>", "table > tbody > tr > td")).toEqual(["a", "b"]);
    expect(texts("<b>1<p>2</b>3", "body > p > b")).toEqual(["2"]);
    expect(texts("<table>stray<tr><td>a</table>", "table")).toEqual(["a"]);
    expect(texts("<noscript><p>a</p></noscript><template><p>b</p></template>", "p")).toEqual(["a"]);
  });

  it("keeps a piece of a table that comes alone", () => {
    expect(texts("<!-- row --> <tr><td>12<td>50</tr><tr><td>1", "tr")).toEqual(["12 50", "1"]);
    expect(texts("<td><font>a<td><font>b", "td")).toEqual(["a", "b"]);
  });

  it("finds SVG's names, however often it is asked", () => {
    const text = '<svg viewBox="0 0 1 1"><linearGradient/><use xlink:href="#a"/></svg>';
    const svg = selectOne(text, "svg[viewBox]")!;
    expect(svg.html).toBe(text);
    for (const from of [text, svg, svg]) expect(selectOne(from, "linearGradient")?.tag).toBe("lineargradient");
  });

  it("is the same inside a match as in its page", () => {
    const tags = "p table tr td a b form select option li svg title pre textarea style h1 button body".split(" ");
    const markup = soup([...tags.flatMap((tag) => [`<${tag}>`, `</${tag}>`]), "x", "&lt;i&gt;", "\n", "<br>", "<g/>"]);
    const agrees = (text: string) => {
      const all = select(`<body>${text}`, "*");
      all.forEach((outer, at) => {
        const inside = select(outer, ":scope *");
        expect(inside).toEqual(all.slice(at + 1, at + 1 + inside.length));
        expect(inside).toHaveLength(outer.html.replace(/<style>.*?<\/style>/gs, "<style>").match(/<\w/g)!.length - 1);
      });
    };
    // In SVG these may hold elements, which a match's own markup gives as text.
    const isUsual = (text: string) => !/<svg>.*<(?:style|textarea|title)>/s.test(text);
    fc.assert(fc.property(markup.filter(isUsual), agrees), { ...SEED, numRuns: 500 });
  });

  it("is refused if a small page would make it huge", () => {
    const open = Array.from({ length: 500 }, (_, n) => `<b id=${n}>`).join("");
    expect(() => select(`<p>${open}${"<p>x".repeat(50_000)}`, "i")).toThrow("more elements than it has characters");
  });
});

it.each([
  ["<table><tr><td>12</td><td>50</td></tr><tr><th>a</th></tr></table>", "12 50 a"],
  ["<div>a</div>b<p>c</p><ul><li>d<li>e</ul>f<br>g", "a b c d e f g"],
  ["<b>1</b><span>2</span>.<sup>50</sup><script>no</script><template>no</template>", "12.50"],
  ["<select><option>S<option>M</select><dl><dt>a<dd>b</dl>", "S M a b"],
])("the text of %s is %j", (markup, text) => expect(selectOne(markup, "body")!.text).toBe(text));

describe("links", () => {
  it.each([
    ['<meta http-equiv="Refresh" content="0; URL=next?a=1&amp;b">', ["next?a=1&b"]],
    [`<meta http-equiv=refresh content="5,url = 'next' junk">`, ["next"]],
    ['<meta http-equiv=refresh content="1.5 next">', ["next"]],
    ["<meta http-equiv=refresh content=30><meta http-equiv=refresh content='url=no'>", []],
    ["<frameset><frame src=menu><frame src=main><frame src=''></frameset>", ["menu", "main"]],
    ["<iframe src=inner><a href=no></iframe><map><area href=spot></map>", ["inner", "spot"]],
    ["<script><!-- <script></script> <a href=no> --></script><template><a href=no></template><a href=1>", ["1"]],
  ])("of %s are %j", (text, targets) => {
    expect(extractLinks({ url, text })).toEqual(targets.map((target) => `http://a.test/dir/${target}`));
  });

  it("and the title are those of the standard's tree, in any tag soup", () => {
    const raw = ["script", "title", "style", "textarea", "xmp", "template"].flatMap((tag) => [`<${tag}>`, `</${tag} `]);
    const marks = [
      "<a ",
      "<A href=",
      "href",
      "=",
      '"',
      "'",
      ">",
      ">",
      "/",
      "<",
      "</",
      "<!",
      "<?",
      "<!--",
      "-->",
      "--!>",
    ];
    const markup = soup([
      ...raw,
      ...marks,
      "</a>",
      "x",
      "y#z",
      " ",
      "\n",
      "&amp;",
      "<p ",
      "<a href=z>",
      "<abbr href=n>",
    ]);
    const agrees = (text: string) => {
      const targets = select({ url, text }, "a[href]").flatMap(({ link }) => link ?? []);
      const title = selectOne(text, "title")?.text;
      expect(summarizePage({ url, text })).toMatchObject({ links: [...new Set(targets)], title });
    };
    fc.assert(fc.property(markup, agrees), SEED);
  });

  it.each(["<p a", "<a a=b ", "<!--", "<", "<script><!--", '<p a="', "<title>"])(
    "are found past 1 MB of %s",
    (junk) => {
      const text = `<a href=x>${junk.repeat(1e6 / junk.length)}`;
      expect(extractLinks({ url, text })).toEqual(["http://a.test/dir/x"]);
    },
  );

  it.each([
    ["iso-8859-1", Buffer.from("K\xf6ln", "latin1"), "K%C3%B6ln?town=K%F6ln%26%231046%3B"],
    ["shift_jis", Buffer.from([0x93, 0x8c]), "%E6%9D%B1?town=%93%8C%84G"],
    ["utf-8", Buffer.from("ö"), "%C3%B6?town=%C3%B6%D0%96"],
  ])("on a page in %s have their query in that charset", async (charset, town, target) => {
    const parts = ['<p><a href="', town, "?town=", town, '&#1046;">'].map((part) => Buffer.from(part));
    const { url } = await serve({ "/": html(Buffer.concat(parts), `text/html; charset=${charset}`) });
    const page = await fetchPage(url);
    const found = [page.links[0], selectOne(page, "a")!.link, selectOne(selectOne(page, "p")!, "a")!.link];
    expect(found).toEqual(Array(3).fill(`${url}/${target}`));
  });
});
