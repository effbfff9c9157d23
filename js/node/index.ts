// `stayline/node`: the whole durable agent on Node, Deno or Bun, over SQLite files.

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../agent/agent.ts";
import { CORE, unavailable } from "../ffi/core.ts";
import { Ended } from "../ffi/instance.ts";
import { asRequest, assert } from "../shared/assert.ts";
import type { AnyEnv } from "../shared/context.ts";
import { consoleAt } from "./console.ts";
import { HostCore } from "./core.ts";
import { Folder } from "./folder.ts";
import { Objects } from "./objects.ts";
import { sendWritesOnce } from "./once.ts";
import { pause } from "./pause.ts";

export interface HostOptions<Env = AnyEnv> {
  /** Where everything is stored. It is made if need be, and one host uses it at a time. */
  dataDir: string;
  /** What your callbacks get as `env`, such as `process.env`. */
  env?: Env;
  /** Whether to serve the console at `<basePath>/console/`. True unless you say. */
  console?: boolean;
}

export interface Host<Env = AnyEnv> {
  fetch(request: Request): Promise<Response>;
  /** A copy of your `env` with the bindings in it, for `agent.as(env, caller)`. */
  env: Env;
  /**
   * Refuses new requests, lets running work finish, and releases the folder. What outlasts
   * `timeoutMs`, 10 s unless you say, recovers at the next start as it would after a crash.
   */
  close(options?: { timeoutMs?: number }): Promise<void>;
}

/** Longer than a stream holds a delta back, so that readers get the end of a drained turn. */
const DRAIN_STEP_MS = 30;
const SWEEP_MS = 250;

/** Runs an agent in this process, which stays alive until `close`. */
export async function host<Env = AnyEnv>(
  agent: Pick<Agent<Env>, "fetch" | "basePath" | "bindings" | "Session" | "Directory">,
  options: HostOptions<NoInfer<Env>>,
): Promise<Host<Env>> {
  assert(agent?.bindings, "host takes what createAgent gave");
  assert(options?.dataDir, "host needs a dataDir, the folder to store sessions in");

  sendWritesOnce();
  const env = { ...options.env } as Env & object;
  const folder = new Folder(resolve(options.dataDir));
  const objects = new Objects(folder, agent, env);
  const core = new HostCore(objects, folder);
  folder.alarms.start((key) => objects.ring(key));
  const sweeper = setInterval(() => objects.sweep(), SWEEP_MS);
  const page = options.console === false ? undefined : consoleAt(agent.basePath);
  let closed: Promise<void> | undefined;

  async function drain(timeoutMs: number): Promise<void> {
    folder.alarms.stop();
    const deadline = performance.now() + timeoutMs;
    do await sleep(DRAIN_STEP_MS);
    while ((core.instance.working || objects.working) && performance.now() < deadline);
    core.instance.end(new Ended("The host is closed"));
    clearInterval(sweeper);
    objects.close();
    folder.close();
    // Bun ends the process over a stream that breaks while its server is being stopped.
    await pause();
  }

  Object.assign(env, {
    [agent.bindings.session]: objects.namespace("Session"),
    [agent.bindings.directory]: objects.namespace("Directory"),
    [CORE]: core,
  });

  return {
    env,
    fetch: async (request) =>
      closed ? unavailable() : (page?.(asRequest(request)) ?? agent.fetch(request, env)),
    close({ timeoutMs = 10_000 } = {}) {
      closed ??= drain(timeoutMs);
      return closed;
    },
  };
}
