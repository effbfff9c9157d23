import type { AgentHandle } from "#wasm/stayline.js";
import { hooks } from "../ffi/callbacks.ts";
import type { Config } from "../ffi/contract.ts";
import { type Core, coreFor, shared } from "../ffi/core.ts";
import { dispatcher } from "../ffi/dispatcher.ts";
import { Ended, type Open } from "../ffi/instance.ts";
import { card } from "../protocols/a2a.ts";
import { catalog } from "../protocols/mcp.ts";
import type { AnyEnv, Caller, Stored } from "../shared/context.ts";
import { askUser } from "../tools/ask.ts";
import { CompiledTool } from "../tools/toolbox.ts";
import { type AgentAs, type AsOptions, as, erase, serve } from "./direct.ts";
import { inspect } from "./inspect.ts";
import type { AgentOptions } from "./options.ts";
import { outputOf } from "./output.ts";

export interface AgentObject {
  fetch(request: Request): Promise<Response>;
  alarm(): void;
  /** The runtime calls this when the client of a parked stream has gone. */
  webSocketClose(socket: unknown, code: number): void;
  /** Gives back its wasm memory now, and not at some later garbage collection. */
  free(): void;
}

/** A Durable Object class. Export it from your Worker, and bind it with SQLite storage. */
export type AgentObjectClass<Env = AnyEnv> = new (state: unknown, env: Env) => AgentObject;

export interface Agent<Env = AnyEnv, Output = unknown> {
  readonly name: string;
  /** As it was given, or empty. */
  readonly basePath: string;
  /** The names in `env` under which it looks for its two classes. */
  readonly bindings: { session: string; directory: string };
  fetch(request: Request, env: Env): Promise<Response>;
  /** For the host's own code: middleware, a cron job, a webhook. */
  as(env: Env, caller: Caller, options?: AsOptions): AgentAs<Output>;
  /** Erases every caller of a tenant, and its audit. If it throws, call it again. */
  eraseTenant(env: Env, tenantId: string): Promise<void>;
  Session: AgentObjectClass<Env>;
  Directory: AgentObjectClass<Env>;
}

/** Defines an agent. Options that cannot work throw here, and name the remedy. */
export function createAgent<Env = AnyEnv, Picked = unknown, Output = unknown>(
  options: AgentOptions<Env, Picked, Output>,
): Agent<Env, Stored<Output>>;
export function createAgent(options: AgentOptions): Agent {
  inspect(options);
  const definitions = Object.entries({
    ...options.tools,
    ...(options.askUser && { ask_user: askUser }),
  });
  const tools = new Map(definitions.map(([name, it]) => [name, new CompiledTool(name, it)]));
  const output = options.output === undefined ? undefined : outputOf(options.output);
  const limits = options.limits ?? {};
  const settings = JSON.stringify({ ...config(options, tools), limits, output: output?.schema });
  const callbacks = dispatcher(hooks(options, tools, output), options.onStreamFailure);
  const agent: Open<AgentHandle> = (instance) => instance.agent(settings, callbacks);
  shared.instance.handle(agent);
  return {
    name: options.name,
    basePath: options.basePath ?? "",
    bindings: bindings(options),
    fetch: (request, env) => serve(agent, env, request),
    as: (env, caller, options) => as(agent, env, caller, options),
    eraseTenant: (env, tenantId) => erase(agent, env, { tenantId, actorId: "host" }, "eraseTenant"),
    Session: objectClass(agent, "session"),
    Directory: objectClass(agent, "directory"),
  };
}

function bindings({ bindings }: AgentOptions): Agent["bindings"] {
  return { session: bindings?.session ?? "SESSION", directory: bindings?.directory ?? "DIRECTORY" };
}

function config(options: AgentOptions, byName: Map<string, CompiledTool>): Config {
  const tools = [...byName.values()];
  const commands = Object.entries(options.commands ?? {});
  return {
    has: {
      admission: !!options.admission,
      limit: !!options.limit,
      context: !!options.context,
      authorize: !!options.authorize,
      event: !!options.onEvent,
      bucket: !!options.files,
      budgets: !!options.budgets,
      hidden: tools.some((tool) => tool.mayBeHidden),
      beforeModel: !!options.beforeModel,
      redact: !!options.redact,
    },
    sessionBinding: bindings(options).session,
    directoryBinding: bindings(options).directory,
    basePath: encodeURI(options.basePath ?? ""),
    publicUrl: options.publicUrl,
    allowedOrigins: options.allowedOrigins ?? [],
    tools: tools.map(({ spec }) => spec),
    mcp: options.mcp && catalog(options.name, options.mcp, byName),
    a2a: options.a2a && card(options.name, options.a2a),
    policies: Object.entries(options.tools ?? {}).map(([name, tool]) => ({
      name,
      version: tool.version,
      hasSubject: tool.subject !== undefined,
      hasPreview: tool.preview !== undefined,
      reconciles: tool.reconcile !== undefined,
    })),
    events: options.events,
    usage: options.usage,
    tracing: options.tracing && { content: !!options.tracing.content },
    supportRoles: options.supportRoles,
    commands: Object.fromEntries(commands.map(([name, { description }]) => [name, description])),
  };
}

/** An object outlives a broken instance, and then loads itself into the next one. */
function objectClass(agent: Open<AgentHandle>, kind: "session" | "directory"): AgentObjectClass {
  return class {
    readonly #core: Core;
    readonly #state: { abort?(reason: string): void };
    readonly #inside: Open<AgentObject>;

    constructor(state: unknown, env: unknown) {
      this.#core = coreFor(env);
      this.#state = state as object;
      this.#inside = (instance) => instance.handle(agent)[kind](state, env);
    }

    fetch(request: Request): Promise<Response> {
      return this.#core
        .call(this.#inside, (inside) => inside.fetch(request))
        .catch((error) => {
          // It may have stored facts and not yet their alarm. This has workerd drop both.
          if (error instanceof Ended) this.#state.abort?.(error.message);
          throw error;
        });
    }

    alarm(): void {
      const instance = this.#core.checked();
      instance.handle(this.#inside).alarm();
      // So that it is rung again.
      if (instance.ended) throw instance.ended;
    }

    webSocketClose(socket: unknown, code: number): void {
      this.#core.checked().handle(this.#inside).webSocketClose(socket, code);
    }

    free(): void {
      this.#core.instance.free(this.#inside);
    }
  };
}
