// The runtime's built-in SQLite: `bun:sqlite` on Bun, and `node:sqlite` on Node and Deno.

import process from "node:process";
import { fromStored, toStored } from "./text.ts";

export type Value = string | number | Uint8Array | null;

interface Statement {
  rows(parameters: Value[]): Value[][];
  finalize?(): void;
}

interface Driver {
  prepare(sql: string): Statement;
  inTransaction(): boolean;
  close(): void;
}

interface BunSqlite {
  Database: new (
    path: string,
  ) => {
    prepare(sql: string): { values(...parameters: Value[]): Value[][] | null; finalize(): void };
    inTransaction: boolean;
    close(): void;
  };
}

function bunDriver(path: string): Driver {
  const { Database } = process.getBuiltinModule("bun:sqlite") as BunSqlite;
  const database = new Database(path);
  return {
    prepare(sql) {
      const statement = database.prepare(sql);
      return {
        rows: (parameters) => statement.values(...parameters) ?? [],
        // A statement that is left to the garbage collector keeps the file open.
        finalize: () => statement.finalize(),
      };
    },
    inTransaction: () => database.inTransaction,
    close: () => database.close(),
  };
}

function nodeDriver(path: string): Driver {
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  const database = new DatabaseSync(path);
  return {
    prepare(sql) {
      // Not every version binds `?1` by position, so each use becomes a plain `?`.
      const order = [...sql.matchAll(/\?(\d+)/g)].map(([, number]) => Number(number) - 1);
      const statement = database.prepare(sql.replace(/\?\d+/g, "?"));
      statement.setReturnArrays(true);
      return {
        rows(parameters) {
          const bound = order.length > 0 ? order.map((at) => parameters[at] ?? null) : parameters;
          return statement.all(...bound) as unknown as Value[][];
        },
      };
    },
    inTransaction: () => database.isTransaction,
    close: () => database.close(),
  };
}

/** Each commit is flushed. An exclusive lock also spares the WAL its shared-memory file. */
const PRAGMAS = [
  "locking_mode = EXCLUSIVE",
  "synchronous = FULL",
  "fullfsync = ON",
  "journal_mode = WAL",
];

export class Database {
  readonly #driver: Driver;
  readonly #statements = new Map<string, Statement>();

  constructor(path: string, pragmas: string[] = []) {
    this.#driver = process.versions.bun ? bunDriver(path) : nodeDriver(path);
    try {
      for (const pragma of [...PRAGMAS, ...pragmas]) this.run(`PRAGMA ${pragma}`);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  run(sql: string, ...parameters: Value[]): Value[][] {
    const statement = this.#statements.get(sql) ?? this.#driver.prepare(sql);
    this.#statements.set(sql, statement);
    return statement.rows(mapText(parameters, toStored)).map((row) => mapText(row, fromStored));
  }

  /** Undoes a transaction, if one is open. */
  rollBack(): void {
    if (this.#driver.inTransaction()) this.run("ROLLBACK");
  }

  /** Undoes a transaction that is still open. */
  close(): void {
    for (const statement of this.#statements.values()) statement.finalize?.();
    this.#driver.close();
  }
}

function mapText(values: Value[], change: (text: string) => string): Value[] {
  return values.map((value) => (typeof value === "string" ? change(value) : value));
}
