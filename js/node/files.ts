// The objects' SQLite files, of which only a few are open at a time.

import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { Database } from "./sqlite.ts";

/** Each takes two file descriptors. */
const MOST_OPEN = 48;

interface Open {
  database: Database;
  /** Commits what its owner has in hand. */
  beforeClose(): void;
}

export class Files {
  /** By path, least recently used first. */
  readonly #open = new Map<string, Open>();
  readonly #empty = new Database(":memory:");

  /** A file that does not exist reads as an empty database, and is not created. */
  reading(path: string, beforeClose: () => void): Database {
    return this.#open.has(path) || existsSync(path) ? this.writing(path, beforeClose) : this.#empty;
  }

  writing(path: string, beforeClose: () => void): Database {
    const open = this.#open.get(path) ?? this.#add(path, beforeClose);
    this.#open.delete(path);
    this.#open.set(path, open);
    return open.database;
  }

  /** Undoes what was not committed. */
  close(path: string): void {
    const open = this.#open.get(path);
    this.#open.delete(path);
    open?.database.close();
  }

  remove(path: string): void {
    this.close(path);
    // The database goes first. SQLite ignores a WAL without one, but not the reverse.
    for (const file of [path, `${path}-wal`]) rmSync(file, { force: true });
    syncFolder(dirname(path));
  }

  #add(path: string, beforeClose: () => void): Open {
    for (const [oldest, open] of this.#open) {
      if (this.#open.size < MOST_OPEN) break;
      open.beforeClose();
      this.close(oldest);
    }
    return { database: new Database(path), beforeClose };
  }
}

/** Makes a folder that only this user can open, and any above it, so that they outlast a crash. */
export function makeFolder(path: string): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  mkdirSync(path, { recursive: true, mode: 0o700 });
  syncFolder(dirname(path));
}

function syncFolder(path: string): void {
  // Windows cannot flush a folder.
  if (process.platform === "win32") return;
  const folder = openSync(path, "r");
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
