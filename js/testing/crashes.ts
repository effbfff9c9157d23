// Repeats a scenario, with a crash at each point at which one could lose something.

import { AsyncLocalStorage } from "node:async_hooks";
import { assert } from "../shared/assert.ts";

/** Where one run of a scenario is to crash. */
export class Plan {
  /** Where it has crashed, once it has. */
  crash: string | undefined;
  /** Ends each of the run's agents, and throws what any has left unreported. */
  readonly endings: (() => Promise<void>)[] = [];
  #ahead: number;

  /** `ahead` is how many points pass before the crash. */
  constructor(ahead: number) {
    this.#ahead = ahead;
  }

  /** Whether to crash here. */
  reach(point: string): boolean {
    const isHere = this.#ahead-- === 0;
    if (isHere) this.crash = point;
    return isHere;
  }
}

export const plans: AsyncLocalStorage<Plan> = new AsyncLocalStorage();

/**
 * Runs `scenario` with no crash, and then once for each point: before and after every commit, and
 * before and after every write's `execute`. Gives those points. Throws at the first run in which the
 * scenario throws, or a `reconcile` is wrong.
 */
export async function crashEverywhere(scenario: () => unknown): Promise<string[]> {
  assert(typeof scenario === "function", "crashEverywhere takes a function that calls testAgent");
  await run(scenario, new Plan(Infinity));
  const points: string[] = [];
  for (;;) {
    const plan = new Plan(points.length);
    await run(scenario, plan).catch((cause) => {
      const message = cause instanceof Error ? cause.message : cause;
      throw plan.crash ? new Error(`With a crash ${plan.crash}: ${message}`, { cause }) : cause;
    });
    if (plan.crash === undefined) return points;
    points.push(plan.crash);
  }
}

async function run(scenario: () => unknown, plan: Plan): Promise<void> {
  await plans.run(plan, scenario);
  assert(
    plan.endings.length > 0,
    "The scenario must call testAgent itself, so that each run starts afresh",
  );
  for (const end of plan.endings) await end();
}
