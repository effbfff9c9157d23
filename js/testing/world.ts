// What a test sees of its agent, and what it does to it: the model, the tools' calls and crashes.

import type { Config, RunCall } from "../ffi/contract.ts";
import { type Dispatcher, then, withHandle } from "../ffi/dispatcher.ts";
import type { Caller, Json } from "../shared/context.ts";
import type { Plan } from "./crashes.ts";
import { type Hosted, Machine } from "./machine.ts";
import type { Script } from "./script.ts";

/** One run of a tool's `execute`. */
export interface ToolCall {
  tool: string;
  input: Json;
  caller: Required<Caller>;
  /** Absent, as the next two are, for a plain read over MCP. */
  taskId?: string;
  actionId?: string;
  idempotencyKey?: string;
}

/** A line of the agent's log. */
export interface LogLine {
  event: string;
  [field: string]: Json;
}

/** Longer than any `timeoutMs`, which a write's first `reconcile` waits out. */
const RECONCILE_MS = 25 * 3_600_000;

export class World {
  readonly machine: Machine;
  readonly calls: ToolCall[] = [];
  readonly writes: ToolCall[] = [];
  readonly log: LogLine[] = [];
  /** The tools whose next result is to be lost. */
  readonly hanging: string[] = [];
  /** The kit's own requests, which the agent's `limit` is not asked about. */
  readonly own: WeakSet<object> = new WeakSet();
  readonly #model: Script | undefined;
  readonly #plan: Plan | undefined;
  readonly #writers = new Set<string>();
  /** The idempotency keys of the writes that returned a result. */
  readonly #succeeded = new Set<unknown>();
  /** The unknown writes that their `reconcile` may yet settle. */
  readonly #unreconciled = new Set<unknown>();
  readonly #failures: unknown[] = [];
  #commits = 0;
  #recovered = 0;

  constructor(agent: Hosted, env: object, now: number, model?: Script, plan?: Plan) {
    this.#model = model;
    this.#plan = plan;
    const committer = (commit: () => void): void => {
      if (this.#crashes(`before commit ${++this.#commits}`)) return;
      commit();
      this.#crashes(`after commit ${this.#commits}`);
    };
    this.machine = new Machine(agent, env, now, committer, (hooks, config) =>
      this.#intercept(hooks, JSON.parse(config)),
    );
  }

  /** Runs `act` and all that follows from it. If a crash cuts it off, it is run again, as a client would. */
  async perform<T>(act: (isRepeat: boolean) => Promise<T>, isRepeat = false): Promise<T> {
    const { crashes } = this.machine;
    this.machine.now++;
    const result = await act(isRepeat).catch(async (error) => {
      if (crashes === this.machine.crashes) throw error;
      await this.settle();
      return this.perform(act, true);
    });
    await this.settle();
    return result;
  }

  /** Waits until the agent has nothing to do, and throws if the test has gone wrong meanwhile. */
  async settle(): Promise<void> {
    const { machine } = this;
    await machine.idle();
    while (this.#recovered < machine.crashes) {
      this.#recovered = machine.crashes;
      await machine.wake();
      const end = machine.now + RECONCILE_MS;
      while (this.#plan?.crash && this.#unreconciled.size > 0 && machine.next < end)
        await machine.advance(machine.next);
    }
    if (this.#failures.length > 0) throw this.#failures.shift();
  }

  /** Whether the plan has the agent crash at this point, which it then has. */
  #crashes(point: string): boolean {
    const isHere = this.#plan?.reach(point) ?? false;
    if (isHere) this.machine.crash();
    return isHere;
  }

  #intercept(hooks: Dispatcher, { policies = [] }: Config): Dispatcher {
    return {
      call: (name, message, env, object) => {
        const call = () => hooks.call(name, message, env, object);
        const given = JSON.parse(message);
        if (name === "limit" && this.own.has(object)) return "true";
        if (name === "model" && this.#model) return this.#scripted(this.#model, given.taskId);
        if (name === "check") return then(call(), (answer) => this.#checked(given.tool, answer));
        if (name === "run") return this.#run(given, call);
        if (name === "reconcile") return this.#reconcile(given, call);
        return call();
      },
      log: (line, env, error) => {
        const record: LogLine = JSON.parse(line);
        this.log.push(record);
        const reconciles = policies.some((it) => it.name === record.toolName && it.reconciles);
        if (record.event === "action.unknown" && reconciles)
          this.#unreconciled.add(record.actionId);
        if (record.event === "action.settled") this.#unreconciled.delete(record.actionId);
        if (error !== undefined) hooks.log(line, env, error);
      },
    };
  }

  #scripted(model: Script, taskId: string | undefined): unknown {
    const [{ crashes }, isOffScript] = [this.machine, this.#plan?.crash !== undefined];
    const fail = (error: unknown): void => void this.#failures.push(error);
    return withHandle(model.modelFor({ taskId, crashes, isOffScript, fail }));
  }

  #checked(tool: string, answer: unknown): unknown {
    if (JSON.parse(answer as string).ready?.effect === "write") this.#writers.add(tool);
    return answer;
  }

  #run({ tool, input, context, idempotencyKey }: RunCall, execute: () => unknown): unknown {
    const isWrite = this.#writers.has(tool);
    if (isWrite && this.#crashes(`before ${tool} ran`)) return undefined;
    const { caller, taskId, actionId } = context;
    const call = { tool, input, caller, taskId, actionId, idempotencyKey } as ToolCall;
    this.calls.push(call);
    if (isWrite) this.writes.push(call);
    const place = this.hanging.indexOf(tool);
    const hangs = place >= 0 && this.hanging.splice(place, 1);
    return then(execute(), (answer) => {
      if ("result" in JSON.parse(answer as string)) this.#succeeded.add(idempotencyKey);
      if (isWrite) this.#crashes(`after ${tool} ran`);
      if (!hangs) return answer;
      this.machine.abandonJob();
      return new Promise(() => {});
    });
  }

  /** The kit saw whether the write ran, so it can tell when `reconcile` is wrong. */
  #reconcile({ tool, context, idempotencyKey }: RunCall, reconcile: () => unknown): unknown {
    if (!this.#plan) return reconcile();
    const wrong = (why: string): void => {
      this.#unreconciled.delete(context.actionId);
      this.#failures.push(new Error(`The reconcile of ${tool} ${why}`));
    };
    const judge = (answer: unknown): unknown => {
      const found = JSON.parse(answer as string);
      if (found === "unknown") this.#unreconciled.delete(context.actionId);
      if (found === "absent" && this.#succeeded.has(idempotencyKey)) {
        wrong('gave "absent", though its execute had succeeded');
      } else if (
        found.confirmed !== undefined &&
        !this.writes.some((it) => it.idempotencyKey === idempotencyKey)
      ) {
        wrong('gave "confirmed", though its execute never ran');
      }
      return answer;
    };
    return Promise.resolve(reconcile()).then(judge, (error) => {
      wrong(`threw: ${error}`);
      throw error;
    });
  }
}
