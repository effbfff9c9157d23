// The Durable Objects of one folder: which are in memory, and how they are found and woken.

import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Agent } from "../agent/agent.ts";
import { report } from "../shared/report.ts";
import { Alarms } from "./alarms.ts";
import type { Clock } from "./clock.ts";
import { Files, makeFolder } from "./files.ts";
import { LoadedObject } from "./loaded-object.ts";
import { Sockets } from "./sockets.ts";

const KINDS = ["Session", "Directory"] as const;
type Kind = (typeof KINDS)[number];
type Classes = Pick<Agent, Kind>;

/** An idle object is closed after this long, or sooner while there are more than `MOST_KEPT`. */
const IDLE_MS = 10_000;
const MOST_KEPT = 256;
const SWEEP_MS = 250;

/**
 * Runs an object's work in no request's `AsyncLocalStorage` context, as on Workers. That work
 * outlives the request that woke it, and goes on to serve others.
 */
const detached = AsyncLocalStorage.snapshot();

export interface Namespace {
  getByName(name: string): { fetch(url: string, init?: RequestInit): Promise<Response> };
}

export class Objects {
  /** By key, least recently called first. */
  readonly #loaded = new Map<string, LoadedObject>();
  readonly #folder: string;
  readonly #classes: Classes;
  readonly #env: object;
  readonly #files = new Files();
  readonly #sockets = new Sockets();
  readonly #alarms: Alarms;
  readonly #sweeper: ReturnType<typeof setInterval>;
  #closed = false;

  constructor(folder: string, classes: Classes, env: object) {
    this.#folder = folder;
    this.#classes = classes;
    this.#env = env;
    for (const kind of KINDS) makeFolder(join(folder, kind));
    const crashed = existsSync(join(folder, "alarms.sqlite-wal"));
    this.#alarms = new Alarms(join(folder, "alarms.sqlite"));
    if (crashed) for (const kind of KINDS) this.#files.recover(join(folder, kind));
    this.#alarms.start((key) =>
      detached(() => this.#wake(...(JSON.parse(key) as [Kind, string])).alarm()),
    );
    this.#sweeper = setInterval(() => this.#sweep(), SWEEP_MS);
  }

  get clock(): Clock {
    return this.#alarms.clock;
  }

  get working(): boolean {
    return [...this.#loaded.values()].some(({ working }) => working > 0);
  }

  namespace(kind: Kind): Namespace {
    return {
      getByName: (name) => ({
        fetch: async (url, init) => {
          const request = new Request(url, init);
          // The caller is inside wasm, perhaps in the middle of its own commit.
          await undefined;
          return detached(() => this.#wake(kind, name).fetch(request));
        },
      }),
    };
  }

  scrub(): Promise<void> {
    return this.#files.scrub("all");
  }

  stopAlarms(): void {
    this.#alarms.stop();
  }

  /** Forgets all that is in memory, as a crash would. */
  reset(): void {
    for (const object of this.#loaded.values()) object.close();
    this.#sockets.closeAll();
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#sweeper);
    this.reset();
    this.#alarms.close();
  }

  #wake(kind: Kind, name: string): LoadedObject {
    if (this.#closed) throw new Error("The host is closed");
    const key = JSON.stringify([kind, name]);
    const object = this.#loaded.get(key) ?? this.#create(kind, name, key);
    this.#loaded.delete(key);
    this.#loaded.set(key, object);
    return object;
  }

  #create(kind: Kind, name: string, key: string): LoadedObject {
    const file = `${createHash("sha256").update(name).digest("hex")}.sqlite`;
    const path = join(this.#folder, kind, file);
    const sockets = this.#sockets.of(key, (socket, code) => {
      detached(async () => this.#wake(kind, name).webSocketClose(socket, code)).catch((error) =>
        report("job.failed", error),
      );
    });
    return new LoadedObject(
      name,
      { files: this.#files, path, alarms: this.#alarms, key },
      {
        open: (state) => new this.#classes[kind]({ ...state, ...sockets }, this.#env),
        forget: () => this.#loaded.delete(key),
      },
    );
  }

  #sweep(): void {
    const stale = performance.now() - IDLE_MS;
    for (const object of this.#loaded.values()) {
      const unwanted = object.usedAt < stale || this.#loaded.size > MOST_KEPT;
      if (unwanted && object.idle) object.close();
    }
    this.#files.scrub("due").catch((error) => report("scrub.failed", error));
  }
}
