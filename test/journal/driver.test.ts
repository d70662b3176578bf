import { readdirSync, writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { Database } from "../../src/durable/sqlite/driver.js";
import { workspace } from "./support.js";

function open(name = "run.db") {
  const { folder, file } = workspace();
  writeFileSync(file(name), "");
  return { folder, db: new Database(file(name)) };
}

it("keeps apart texts that differ only after a NUL", () => {
  const { db } = open();
  db.exec("CREATE TABLE keys (owner INT, key TEXT, PRIMARY KEY (owner, key))");
  const keys = ["a", "a\0b", "a\0c"];
  for (const key of keys) db.prepare("INSERT INTO keys VALUES (?, ?)").run(1, key);
  expect(db.column("SELECT key FROM keys ORDER BY key")).toEqual(keys);
  expect(db.column("SELECT key FROM keys WHERE owner = ? AND key = ?", 1, "a\0c")).toEqual(["a\0c"]);
  db.close();
});

it("lets go of a file at close, even in the middle of a query", () => {
  const { db, folder } = open("50% #1?.db");
  db.exec("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)");
  db.prepare("SELECT n FROM t").iterate().next();
  expect(readdirSync(folder)).toHaveLength(3);
  db.close();
  expect(readdirSync(folder)).toEqual(["50% #1?.db"]);
});
