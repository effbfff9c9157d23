// `stayline/testing`: the real engine in memory, with a scripted model, a clock and crashes.

import type { Agent } from "../agent/agent.ts";
import { sendWritesOnce } from "../node/once.ts";
import { assert, refuseUnknown } from "../shared/assert.ts";
import type { AnyEnv, Caller } from "../shared/context.ts";
import { plans } from "./crashes.ts";
import { type Person, person } from "./person.ts";
import { Script } from "./script.ts";
import { type LogLine, type ToolCall, World } from "./world.ts";

export { crashEverywhere } from "./crashes.ts";
export type { Choice, Person } from "./person.ts";
export type { Call, ModelRequest, Reply, Script, ScriptOptions, Step } from "./script.ts";
export { call, script } from "./script.ts";
export type { LogLine, ToolCall } from "./world.ts";

export interface TestOptions<Env = AnyEnv> {
  /** Takes the place of the agent's own. */
  model?: Script;
  /** What your callbacks get as `env`. The agent's two bindings are added. */
  env?: Partial<Env>;
  /** When the test's clock starts. The real time, unless you say. */
  now?: Date | string | number;
}

const UNITS = { ms: 1, seconds: 1000, minutes: 60_000, hours: 3_600_000, days: 86_400_000 };

export type Duration = Partial<Record<keyof typeof UNITS, number>>;

export interface AgentTest<Env = AnyEnv, Output = unknown> {
  as(caller: Caller): Person<Output>;
  /** Serves a request, through your `authenticate`. */
  fetch(request: Request): Promise<Response>;
  /** Waits until the agent has nothing to do before more time passes. */
  idle(): Promise<void>;
  /** Moves the clock, and rings each alarm on the way at its own time. */
  advance(by: Duration): Promise<void>;
  /** Loses all that is not committed, and starts again. */
  crash(): Promise<void>;
  /** Lets the tool's next call run, and never delivers its result. */
  hang(tool: string): void;
  close(): void;
  readonly env: Env;
  /** The engine's time, in epoch milliseconds. `Date` is left alone. */
  readonly now: number;
  /** Each run of a tool's `execute`, oldest first. */
  readonly calls: readonly ToolCall[];
  /** Those that were writes. */
  readonly writes: readonly ToolCall[];
  readonly log: readonly LogLine[];
}

/** Runs an agent in memory, with no port and no waiting. */
export async function testAgent<Env = AnyEnv, Output = unknown>(
  agent: Agent<Env, Output>,
  options: TestOptions<NoInfer<Env>> = {},
): Promise<AgentTest<Env, Output>> {
  assert(agent?.bindings, "testAgent takes what createAgent gave");
  refuseUnknown(options, ["model", "env", "now"]);
  assert(!options.model || options.model instanceof Script, "model takes what script gave");
  const start = new Date(options.now ?? Date.now()).getTime();
  assert(start >= 0, "now must be a date");

  sendWritesOnce();
  const [env, plan] = [{ ...options.env } as Env & object, plans.getStore()];
  const world = new World(agent, env, start, options.model, plan);
  const { machine, calls, writes, log } = world;
  plan?.endings.push(() => world.settle().finally(() => machine.close()));
  return {
    as: (caller) => person(agent as Agent<object, Output>, world, caller),
    fetch: (request) => agent.fetch(request, env),
    idle: () => world.settle(),
    async advance(by) {
      const to = machine.now + millisecondsOf(by);
      // A step at a time, so that a crash on the way is recovered from when it happens.
      while (machine.now < to) {
        await machine.advance(Math.min(machine.next, to));
        await world.settle();
      }
    },
    crash() {
      machine.crash();
      return world.settle();
    },
    hang: (tool) => void world.hanging.push(tool),
    close: () => machine.close(),
    env,
    get now() {
      return machine.now;
    },
    calls,
    writes,
    log,
  };
}

function millisecondsOf(duration: Duration): number {
  assert(typeof duration === "object", "advance takes a duration, such as { hours: 25 }");
  refuseUnknown(duration, Object.keys(UNITS));
  const parts = Object.entries(duration).map(
    ([unit, count]) => count * UNITS[unit as keyof Duration],
  );
  const total = Math.round(parts.reduce((sum, part) => sum + part, 0));
  assert(Number.isFinite(total) && total >= 0, "The clock only moves forward, by a finite time");
  return total;
}
