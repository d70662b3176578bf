const PRODUCTS = 2000;
const PER_LISTING = 24;
const LISTINGS = Math.ceil(PRODUCTS / PER_LISTING);

const repeat = (length, make) => Array.from({ length }, (_, n) => make(n)).join("\n");
const icon = '<svg viewBox="0 0 24 24" class="icon"><title>Cart</title><path d="M3 3h2l.4 2M7 13h10l4-8H5.4"/></svg>';
const listingPath = (n) => (n === 0 ? "/index.html" : `/c/teas/page-${n}.html`);

const card = (n) => `<li class="card col-6 col-md-3" data-sku="T${n}">
  <a class="card__link" href="/p/${n}/tea-${n}.html" title="Thé n° ${n}"><span class="card__name">Thé n° ${n}</span></a>
  <span class="price">${4 + (n % 9)},50&nbsp;€</span><button type="button" class="btn btn--buy">${icon} Add</button></li>`;

const menu = repeat(
  40,
  (n) => `<li class="nav__item"><a class="nav__link" href="${listingPath(2 * n)}">Teas ${n}</a></li>`,
);
const state = JSON.stringify(Array.from({ length: 60 }, (_, id) => ({ id, label: `<b>Option ${id}</b>`, on: id % 2 })));

const page = (title, main) => `<!doctype html><html lang="fr"><head><meta charset="utf-8"><title>${title}</title>
<meta name="viewport" content="width=device-width"><style>${repeat(60, (n) => `.m-${n} > a { margin: ${n}px }`)}</style>
</head><body><nav><ul>${menu}</ul></nav><main><h1>${title}</h1>${main}</main>
<!-- state --><script>window.state = ${state}</script></body></html>`;

/** A shop as a theme writes it: a long menu on every page, many attributes, inline scripts and drawings. */
export function shopFiles() {
  const files = new Map();
  for (let n = 0; n < LISTINGS; n++) {
    const cards = repeat(Math.min(PER_LISTING, PRODUCTS - n * PER_LISTING), (at) => card(n * PER_LISTING + at));
    const next = `<a rel="next" href="${listingPath((n + 1) % LISTINGS)}">Next</a>`;
    files.set(listingPath(n), Buffer.from(page(`Teas, page ${n}`, `<ul>${cards}</ul>${next}`)));
  }
  for (let n = 0; n < PRODUCTS; n++) {
    const related = repeat(4, (at) => card((n * 31 + at * 577) % PRODUCTS));
    const text = "<p>Une infusion délicate, récoltée à la main.</p>".repeat(5 + (n % 20));
    files.set(`/p/${n}/tea-${n}.html`, Buffer.from(page(`Thé n° ${n}`, `${text}<ul>${related}</ul>`)));
  }
  return files;
}
