// A host in memory, whose clock moves and whose process dies only when it is told.

import type { Agent } from "../agent/agent.ts";
import { CORE, Core } from "../ffi/core.ts";
import { Ended, type InstanceResources } from "../ffi/instance.ts";
import { type Classes, type Kind, Objects } from "../node/objects.ts";
import { pause } from "../node/pause.ts";
import { socketPair } from "../node/sockets.ts";
import { type Committer, Memory } from "./memory.ts";

export type Hosted = Pick<Agent, "bindings" | Kind>;

/** A stream waits this long to batch its tokens. Such a timer fires at once. */
const BRIEF_MS = 50;

class MachineCore extends Core {
  readonly #resources: InstanceResources;

  constructor(resources: InstanceResources) {
    super();
    this.#resources = resources;
  }

  protected override resources(): InstanceResources {
    return this.#resources;
  }
}

export class Machine {
  readonly env: object;
  now: number;
  crashes = 0;
  readonly #memory: Memory;
  readonly #objects: Objects;
  readonly #intercept: InstanceResources["intercept"];
  readonly #timers = new Map<number, { at: number; fire(): void }>();
  #lastTimer = 0;
  #core: Core;
  /** The engine's effects that are running, less those that will never end. */
  #jobs = { running: 0, ended: Promise.withResolvers<void>() };

  constructor(
    agent: Hosted,
    env: object,
    now: number,
    committer: Committer,
    intercept: InstanceResources["intercept"],
  ) {
    this.env = env;
    this.now = now;
    this.#intercept = intercept;
    this.#memory = new Memory(committer);
    const classes = {
      Session: this.#watched(agent.Session),
      Directory: this.#watched(agent.Directory),
    };
    this.#objects = new Objects(this.#memory, classes, env);
    Object.assign(env, {
      [agent.bindings.session]: this.#objects.namespace("Session"),
      [agent.bindings.directory]: this.#objects.namespace("Directory"),
    });
    this.#core = this.#boot();
  }

  /** Loses all that is not committed. It is safe to call from anywhere, even inside wasm. */
  crash(): void {
    this.crashes++;
    this.#core.instance.end(new Ended("The agent crashed"));
    this.#objects.reset();
    this.#jobs.ended.resolve();
    this.#jobs = { running: 0, ended: Promise.withResolvers() };
    this.#core = this.#boot();
  }

  /** Rings every alarm early, so that each object takes up what a crash cut off. */
  async wake(): Promise<void> {
    for (const key of [...this.#memory.due.keys()]) this.#ring(key);
    await this.idle();
  }

  /** Stops waiting for one of the running effects. */
  abandonJob(): void {
    this.#count(this.#jobs, -1);
  }

  /** When the next alarm or timer is due. */
  get next(): number {
    return [...this.#memory.due.values(), ...[...this.#timers.values()].map(({ at }) => at)].reduce(
      (a, b) => Math.min(a, b),
      Infinity,
    );
  }

  /** Resolves once nothing is left to do before more time passes. */
  async idle(): Promise<void> {
    await pause();
    // The engine sets no alarm sooner than a millisecond away.
    while (this.#jobs.running > 0 || this.next <= this.now + 1) {
      if (this.#jobs.running > 0) await this.#jobs.ended.promise;
      else this.#step();
      await pause();
    }
  }

  async advance(to: number): Promise<void> {
    await this.idle();
    while (this.next <= to) {
      this.#step();
      await this.idle();
    }
    this.now = Math.max(this.now, to);
  }

  close(): void {
    this.#core.instance.end(new Ended("The test is closed"));
    this.#objects.close();
    this.#memory.clear();
  }

  #step(): void {
    this.now = Math.max(this.now, this.next);
    for (const [timer, { at }] of [...this.#timers]) if (at <= this.now) this.#fire(timer);
    for (const [key, at] of [...this.#memory.due]) if (at <= this.now) this.#ring(key);
  }

  #fire(id: number): void {
    const timer = this.#timers.get(id);
    this.#timers.delete(id);
    timer?.fire();
  }

  #ring(key: string): void {
    const { crashes } = this;
    try {
      const next = this.#objects.ring(key);
      if (crashes < this.crashes) return;
      if (next === undefined) this.#memory.due.delete(key);
      else this.#memory.due.set(key, next);
    } catch (error) {
      // An alarm that a crash cuts off rings again.
      if (crashes === this.crashes) throw error;
    }
  }

  #boot(): Core {
    const imports = {
      now: () => this.now,
      pause,
      socketPair,
      setTimeout: (fire: () => void, ms: number): number => {
        const id = ++this.#lastTimer;
        this.#timers.set(id, { at: this.now + ms, fire });
        if (ms <= BRIEF_MS) void pause().then(() => this.#fire(id));
        return id;
      },
      clearTimeout: (id: number) => this.#timers.delete(id),
    };
    const core = new MachineCore({
      imports,
      cut: () => this.#timers.clear(),
      intercept: this.#intercept,
    });
    Object.assign(this.env, { [CORE]: core });
    return core;
  }

  /** `Base`, with its background work counted. */
  #watched(Base: Classes[Kind]): Classes[Kind] {
    const waitUntil = (job: Promise<unknown>): void => {
      const jobs = this.#jobs;
      this.#count(jobs, 1);
      void job.catch(() => {}).then(() => this.#count(jobs, -1));
    };
    return class extends Base {
      constructor(state: unknown, env: unknown) {
        super({ ...(state as object), waitUntil }, env);
      }
    };
  }

  #count(jobs: { running: number; ended: PromiseWithResolvers<void> }, change: number): void {
    jobs.running += change;
    if (jobs.running > 0) return;
    jobs.ended.resolve();
    jobs.ended = Promise.withResolvers();
  }
}
