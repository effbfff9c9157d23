// A disk in memory: real SQLite for each object, and a map for their alarms.

import type { Disk, Kind } from "../node/objects.ts";
import { Database, type Value } from "../node/sqlite.ts";

/** Runs a commit, or leaves it undone. */
export type Committer = (commit: () => void) => void;

class WatchedDatabase extends Database {
  #committer: Committer | undefined;

  constructor(committer: Committer) {
    super(":memory:");
    this.#committer = committer;
  }

  override run(sql: string, ...parameters: Value[]): Value[][] {
    if (sql !== "COMMIT") return super.run(sql, ...parameters);
    this.#committer?.(() => super.run(sql));
    return [];
  }
}

export class Memory implements Disk {
  /** When each object's alarm is due, by key. */
  readonly due: Map<string, number> = new Map();
  readonly files: Disk["files"];
  readonly alarms: Disk["alarms"] = {
    ringBy: (key, at) => void this.due.set(key, Math.min(at, this.due.get(key) ?? at)),
    cancel: (key) => void this.due.delete(key),
  };
  readonly #databases = new Map<string, Database>();

  constructor(committer: Committer) {
    const open = (path: string): Database => {
      const database = this.#databases.get(path) ?? new WatchedDatabase(committer);
      this.#databases.set(path, database);
      return database;
    };
    this.files = {
      reading: open,
      writing: open,
      close: (path) => this.#databases.get(path)?.rollBack(),
      remove: (path) => {
        this.#databases.get(path)?.close();
        this.#databases.delete(path);
      },
    };
  }

  pathOf(kind: Kind, name: string): string {
    return `${kind}/${name}`;
  }

  clear(): void {
    for (const path of this.#databases.keys()) this.files.remove(path);
    this.due.clear();
  }
}
