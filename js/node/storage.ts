// The part of a Durable Object's storage that `src/host/sql.rs` uses.
//
// As on Workers, all that is written with no await between is one commit, and that includes the
// alarm. The alarm is in another file, so it is stored first: a crash can leave an alarm that rings
// for nothing, but never facts that no alarm will wake.

import type { Alarms } from "./alarms.ts";
import type { Files } from "./files.ts";
import type { Database, Value } from "./sqlite.ts";

export interface StorageLocation {
  files: Pick<Files, "reading" | "writing" | "close" | "remove">;
  path: string;
  alarms: Pick<Alarms, "ringBy" | "cancel">;
  key: string;
}

export class Storage {
  readonly sql = {
    exec: (sql: string, ...parameters: Value[]): { raw(): IterableIterator<Value[]> } => {
      const rows = this.#run(sql, parameters);
      return { raw: () => rows.values() };
    },
  };

  readonly #location: StorageLocation;
  readonly #onBroken: (error: unknown) => void;
  /** The database, while it holds writes that are not committed. */
  #written?: Database;
  /** An alarm that is not stored yet. */
  #alarm?: number;
  /** How many `transactionSync` calls are running, and how many of those have a savepoint. */
  #depth = 0;
  #savepoints = 0;
  #closed?: Error;

  /** `onBroken` is called when a write is lost. The object's memory is then ahead of its file. */
  constructor(location: StorageLocation, onBroken: (error: unknown) => void) {
    this.#location = location;
    this.#onBroken = onBroken;
  }

  transactionSync<T>(body: () => T): T {
    this.#depth++;
    try {
      return body();
    } catch (error) {
      if (this.#savepoints === this.#depth) this.#write(() => this.#written?.run("ROLLBACK TO s"));
      throw error;
    } finally {
      if (this.#savepoints > --this.#depth) {
        this.#savepoints--;
        this.#write(() => this.#written?.run("RELEASE s"));
      }
    }
  }

  setAlarm(at: Date): void {
    this.#ensureOpen();
    this.#alarm = at.getTime();
    queueMicrotask(this.#commitQuietly);
  }

  deleteAll(): void {
    const { files, path, alarms, key } = this.#location;
    this.#write(() => {
      this.#written = this.#alarm = undefined;
      files.remove(path);
      alarms.cancel(key);
    });
  }

  async sync(): Promise<void> {
    this.commit();
  }

  /** Puts all that was written on disk, and gives the alarm that went with it. */
  commit(): number | undefined {
    return this.#write(() => {
      const [written, alarm] = [this.#written, this.#alarm];
      this.#written = this.#alarm = undefined;
      if (alarm !== undefined) this.#location.alarms.ringBy(this.#location.key, alarm);
      written?.run("COMMIT");
      return alarm;
    });
  }

  /** Drops what is not committed. Every later call throws, so no straggler can write. */
  close(): void {
    if (this.#closed) return;
    this.#closed = new Error("The object was closed");
    this.#location.files.close(this.#location.path);
  }

  #run(sql: string, parameters: Value[]): Value[][] {
    const { files, path } = this.#location;
    if (sql.startsWith("SELECT")) {
      this.#ensureOpen();
      return files.reading(path, this.#commitQuietly).run(sql, ...parameters);
    }
    return this.#write(() => {
      const database = files.writing(path, this.#commitQuietly);
      if (!this.#written) {
        database.run("BEGIN");
        this.#written = database;
        queueMicrotask(this.#commitQuietly);
      }
      // Not before the first write, so that a transaction that only reads creates no file.
      for (; this.#savepoints < this.#depth; this.#savepoints++) database.run("SAVEPOINT s");
      return database.run(sql, ...parameters);
    });
  }

  /** After a full disk or an I/O error, SQLite may have undone earlier writes too. */
  #write<T>(work: () => T): T {
    this.#ensureOpen();
    try {
      return work();
    } catch (error) {
      this.#onBroken(error);
      throw error;
    }
  }

  readonly #commitQuietly = (): void => {
    try {
      this.commit();
    } catch {
      // `onBroken` was called, and a later `sync` rejects.
    }
  };

  #ensureOpen(): void {
    if (this.#closed) throw this.#closed;
  }
}
