// The Durable Objects of one folder: which are in memory, and how they are found and woken.

import { createHash } from "node:crypto";
import { join } from "node:path";
import type { Agent } from "../agent.ts";
import { Alarms } from "./alarms.ts";
import { Files, makeFolder } from "./files.ts";
import { Resident } from "./resident.ts";

const KINDS = ["Session", "Directory"] as const;
type Kind = (typeof KINDS)[number];
type Classes = Pick<Agent, Kind>;

/** An idle object is closed after this long, or sooner while there are more than `MOST_KEPT`. */
const IDLE_MS = 10_000;
const MOST_KEPT = 256;
const SWEEP_MS = 250;

export interface Namespace {
  getByName(name: string): { fetch(url: string, init?: RequestInit): Promise<Response> };
}

export class Objects {
  /** By key, least recently called first. */
  readonly #residents = new Map<string, Resident>();
  readonly #folder: string;
  readonly #classes: Classes;
  readonly #env: object;
  readonly #files = new Files();
  readonly #alarms: Alarms;
  readonly #sweeper: ReturnType<typeof setInterval>;
  #closed = false;

  constructor(folder: string, classes: Classes, env: object) {
    this.#folder = folder;
    this.#classes = classes;
    this.#env = env;
    for (const kind of KINDS) makeFolder(join(folder, kind));
    this.#alarms = new Alarms(join(folder, "alarms.sqlite"));
    this.#alarms.start((key) => this.#wake(...(JSON.parse(key) as [Kind, string])).alarm());
    this.#sweeper = setInterval(() => this.#sweep(), SWEEP_MS);
  }

  get working(): boolean {
    return [...this.#residents.values()].some(({ working }) => working > 0);
  }

  namespace(kind: Kind): Namespace {
    return {
      getByName: (name) => ({
        fetch: async (url, init) => {
          const request = new Request(url, init);
          // The caller is inside wasm, perhaps in the middle of its own commit.
          await undefined;
          return this.#wake(kind, name).fetch(request);
        },
      }),
    };
  }

  stopAlarms(): void {
    this.#alarms.stop();
  }

  /** Forgets all that is in memory, as a crash would. */
  reset(): void {
    for (const resident of this.#residents.values()) resident.close();
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#sweeper);
    this.reset();
    this.#alarms.close();
  }

  #wake(kind: Kind, name: string): Resident {
    if (this.#closed) throw new Error("The host is closed");
    const key = JSON.stringify([kind, name]);
    const resident = this.#residents.get(key) ?? this.#create(kind, name, key);
    this.#residents.delete(key);
    this.#residents.set(key, resident);
    return resident;
  }

  #create(kind: Kind, name: string, key: string): Resident {
    const file = `${createHash("sha256").update(name).digest("hex")}.sqlite`;
    const path = join(this.#folder, kind, file);
    return new Resident(
      name,
      { files: this.#files, path, alarms: this.#alarms, key },
      {
        open: (state) => new this.#classes[kind](state, this.#env),
        forget: () => this.#residents.delete(key),
      },
    );
  }

  #sweep(): void {
    const stale = performance.now() - IDLE_MS;
    for (const resident of this.#residents.values()) {
      const unwanted = resident.usedAt < stale || this.#residents.size > MOST_KEPT;
      if (unwanted && resident.idle) resident.close();
    }
  }
}
