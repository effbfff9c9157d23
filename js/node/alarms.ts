// Every object's alarm, in one indexed file, so that waking opens only the objects that are due.
// SQLite's lock on that file is also the lock on the folder: the OS releases it with the process.

import { dirname } from "node:path";
import { report } from "../shared/report.ts";
import { Clock } from "./clock.ts";
import { Database } from "./sqlite.ts";

/** Alarms rung in one go. Requests are served between batches. */
const BATCH = 16;
const RETRY_MS = 5000;
/** Waits are capped, since a timer misses time spent suspended and the clock's slewing. */
const LONGEST_WAIT_MS = 10_000;

/** Runs an object's alarm, and gives the time of its next one. */
export type Ring = (key: string) => number | undefined;

export class Alarms {
  readonly clock: Clock;
  readonly #database: Database;
  #ring?: Ring;
  #timer?: ReturnType<typeof setTimeout>;
  #wakesAt = Infinity;

  constructor(path: string) {
    this.#database = lock(path);
    this.#database.run(
      "CREATE TABLE IF NOT EXISTS alarms (key TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID",
    );
    this.#database.run("CREATE INDEX IF NOT EXISTS due ON alarms (at)");
    this.clock = new Clock(this.#database);
  }

  start(ring: Ring): void {
    this.#ring = ring;
    // Read at once, so that the clock has caught up before the first request.
    this.#wakeBy(this.#orLater(() => this.#next()));
  }

  /** Makes sure, durably, that the object is rung at `at` or before. It re-arms if that is early. */
  ringBy(key: string, at: number): void {
    this.#database.run(
      "INSERT INTO alarms VALUES (?, ?) ON CONFLICT DO UPDATE SET at = excluded.at WHERE excluded.at < at",
      key,
      at,
    );
    this.#wakeBy(at);
  }

  cancel(key: string): void {
    this.#database.run("DELETE FROM alarms WHERE key = ?", key);
  }

  /** Alarms are still stored, and ring after the next start. */
  stop(): void {
    this.#ring = undefined;
    clearTimeout(this.#timer);
  }

  close(): void {
    this.stop();
    this.clock.record();
    this.#database.close();
  }

  #wakeBy(at: number): void {
    const ring = this.#ring;
    if (!ring || at >= this.#wakesAt) return;
    const wait = Math.min(Math.max(at - this.clock.peek(), 0), LONGEST_WAIT_MS);
    clearTimeout(this.#timer);
    this.#wakesAt = this.clock.peek() + wait;
    this.#timer = setTimeout(() => {
      const next = this.#orLater(() => this.#ringDue(ring));
      this.#wakesAt = Infinity;
      this.#wakeBy(next);
    }, wait);
  }

  /** A row changes only after its object has committed, so a crash in between rings it again. */
  #ringDue(ring: Ring): number {
    const due = this.#database.run(
      "SELECT key FROM alarms WHERE at <= ? ORDER BY at LIMIT ?",
      this.clock.peek(),
      BATCH,
    ) as [string][];
    for (const [key] of due) {
      const next = this.#orLater(() => ring(key));
      if (next === undefined) this.cancel(key);
      else this.#database.run("INSERT OR REPLACE INTO alarms VALUES (?, ?)", key, next);
    }
    return this.#next();
  }

  #next(): number {
    const [first] = this.#database.run("SELECT at FROM alarms ORDER BY at LIMIT 1") as [number][];
    if (!first) this.clock.catchUp();
    return first?.[0] ?? this.clock.peek() + LONGEST_WAIT_MS;
  }

  /** Runs `work`. If it throws, logs that and gives the time to retry. */
  #orLater<T>(work: () => T): T | number {
    try {
      return work();
    } catch (error) {
      report("alarm.failed", error);
      return this.clock.peek() + RETRY_MS;
    }
  }
}

function lock(path: string): Database {
  try {
    return new Database(path);
  } catch (cause) {
    if (!/database is locked/.test(String(cause))) throw cause;
    throw new Error(
      `${dirname(path)} is in use by another host. Close that one, or give this one its own dataDir.`,
      { cause },
    );
  }
}
