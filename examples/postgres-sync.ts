// Copies one PostgreSQL table into another through a step. Each row arrives exactly once, however often the process is
// killed and started again. It needs `npm install pg zod`.
//
//   millrace run examples/postgres-sync.ts from=postgres://host/shop to=postgres://host/books --journal sync.db
//
// It reads `orders (id bigint primary key, customer text, cents integer)`, and adds to
// `invoices (order_id bigint, customer text, gross_cents integer)`, which needs no key.
import { flow, Source, type Collection, type Collector, type SourceReader } from "millrace";
import pg from "pg";
import { z } from "zod";

const Params = z.object({ from: z.url(), to: z.url() });
const BATCH_ROWS = 1000;

/** The driver gives a `bigint` as text. */
type Order = { id: string; customer: string; cents: number };
type Invoice = { order_id: string; customer: string; gross_cents: number };

async function connect(connectionString: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString });
  // The next query reports a lost connection. Without a listener, the event would end the process.
  client.on("error", () => {});
  await client.connect();
  return client;
}

/** The cursor is the last key read. Unlike an offset, it stays right when rows are added or deleted meanwhile. */
class Orders extends Source<Order, string> {
  constructor(private readonly url: string) {
    super();
  }

  /** No change to the table makes a cursor wrong, so this names only which table it is. */
  fingerprint(): string {
    const { host, pathname } = new URL(this.url);
    return `${host}${pathname} orders`;
  }

  async open(after?: string): Promise<SourceReader<Order, string>> {
    const client = await connect(this.url);
    return {
      async read() {
        const { rows } = await client.query<Order>(
          "SELECT id, customer, cents FROM orders WHERE $1::bigint IS NULL OR id > $1 ORDER BY id LIMIT $2",
          [after, BATCH_ROWS],
        );
        if (rows.length === 0) return undefined;
        after = rows[rows.length - 1].id;
        return { items: rows, cursorAfter: (index) => rows[index].id };
      },
      close: () => client.end(),
    };
  }
}

/**
 * The database and the journal cannot commit together, so rows wait in a staging table, numbered as they come. The
 * checkpoint is how many there are. A resumed run deletes those past it, since the journal adds them again.
 */
function intoInvoices(url: string): Collector<Invoice, number, number> {
  return {
    async open({ id, durable, checkpoint = 0 }) {
      const client = await connect(url);
      try {
        // The last statement of a killed process may still be running. Its session holds this lock until it has ended.
        await client.query("SELECT pg_advisory_lock(hashtextextended($1, 0))", [id]);
        await client.query(
          "CREATE TABLE IF NOT EXISTS staged_invoices (job text, n bigint, invoice jsonb, PRIMARY KEY (job, n))",
        );
        await client.query("DELETE FROM staged_invoices WHERE job = $1 AND n > $2", [id, checkpoint]);
        return new StagedInvoices(client, id, durable, checkpoint);
      } catch (error) {
        await client.end();
        throw error;
      }
    },
  };
}

class StagedInvoices implements Collection<Invoice, number, number> {
  private batch: Invoice[] = [];

  constructor(
    private readonly client: pg.Client,
    private readonly job: string,
    private readonly durable: boolean,
    private staged: number,
  ) {}

  add(invoice: Invoice): Promise<void> | undefined {
    return this.batch.push(invoice) < BATCH_ROWS ? undefined : this.flush();
  }

  async checkpoint(): Promise<number> {
    await this.flush();
    return this.staged;
  }

  /** One statement moves all rows or none. If a resumed run makes it again, it finds none to move. */
  async finish(): Promise<number> {
    await this.flush();
    await this.client.query(
      `WITH moved AS (DELETE FROM staged_invoices WHERE job = $1 RETURNING invoice)
       INSERT INTO invoices (order_id, customer, gross_cents)
       SELECT order_id, customer, gross_cents FROM moved, jsonb_populate_record(NULL::invoices, invoice)`,
      [this.job],
    );
    await this.client.end();
    return this.staged;
  }

  async abort(): Promise<void> {
    try {
      if (!this.durable) await this.client.query("DELETE FROM staged_invoices WHERE job = $1", [this.job]);
    } finally {
      await this.client.end();
    }
  }

  private async flush(): Promise<void> {
    await this.client.query(
      `INSERT INTO staged_invoices
       SELECT $1, $2 + n, invoice FROM jsonb_array_elements($3) WITH ORDINALITY AS batch (invoice, n)`,
      [this.job, this.staged, JSON.stringify(this.batch)],
    );
    this.staged += this.batch.length;
    this.batch = [];
  }
}

const bill = flow<Order>("bill").step("add tax", ({ id, customer, cents }): Invoice => {
  return { order_id: id, customer, gross_cents: Math.round(cents * 1.25) };
});

export default flow("sync", { input: Params }).mapJoin(({ from }) => new Orders(from), bill, {
  into: ({ to }) => intoInvoices(to),
});
