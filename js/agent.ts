import { AgentHandle, initSync, type SessionHandle } from "#wasm/stayline.js";
import module from "#wasm/stayline_bg.wasm";
import { askUser } from "./ask.ts";
import { callbacks } from "./callbacks.ts";
import type {
  AnyEnv,
  Awaitable,
  Caller,
  CallerContext,
  Dynamic,
  EnvContext,
  TaskContext,
} from "./context.ts";
import type { Limits } from "./limits.ts";
import type { Model } from "./model.ts";
import { demand, refuseUnknown } from "./options.ts";
import type { Tool } from "./tool.ts";
import { CompiledTool } from "./toolbox.ts";

/** One shared bearer token, or none, with the reason why that is safe. */
export type Admission = { token: string } | { open: true; openReason: string };

export interface CommandResult {
  message: string;
  /** True unless you say. */
  success?: boolean;
  data?: unknown;
}

export interface Command<Env = AnyEnv> {
  description: string;
  run(args: string, context: CallerContext<Env>): Awaitable<string | CommandResult>;
}

export interface AgentOptions<Env = AnyEnv> {
  name: string;
  system?: Dynamic<string, TaskContext<Env>>;
  /** `GET /context` also asks for the model, outside any task. */
  model: Dynamic<Model, CallerContext<Env> & Partial<TaskContext<Env>>>;
  tools?: Record<string, Tool<never, Env>>;
  /** Gives the model an `ask_user` tool. */
  askUser?: boolean;
  commands?: Record<string, Command<Env>>;
  /** Says who is asking, or null for no one. Give this or `admission`. */
  authenticate?(request: Request, context: EnvContext<Env>): Awaitable<Caller | null | undefined>;
  /** For a deployment with one user. Give this or `authenticate`. */
  admission?: Dynamic<Admission, EnvContext<Env>>;
  /** Picks facts from a request, such as its locale. The model sees them beside the message. */
  context?(request: Request, context: CallerContext<Env>): unknown;
  /** Other sites whose pages may call this agent. */
  allowedOrigins?: readonly string[];
  /** The path under which every route is served. */
  basePath?: string;
  /** Our own origin as browsers see it, when a proxy hides it. */
  publicUrl?: string;
  /** The name that `Session` is bound to; `SESSION` unless you say. */
  bindings?: { session?: string };
  limits?: Partial<Limits>;
  /** Gets, in full, each failure that clients hear of only in general terms. It logs by default. */
  onStreamFailure?(error: unknown): unknown;
}

export interface SessionObject {
  fetch(request: Request): Promise<Response>;
  alarm(): void;
}

export interface Agent<Env = AnyEnv> {
  readonly name: string;
  fetch(request: Request, env: Env): Promise<Response>;
  /** The Durable Object class. Export it from your Worker, and bind it with SQLite storage. */
  Session: new (
    state: unknown,
    env: Env,
  ) => SessionObject;
}

const OPTIONS: (keyof AgentOptions)[] = [
  "name",
  "system",
  "model",
  "tools",
  "askUser",
  "commands",
  "authenticate",
  "admission",
  "context",
  "allowedOrigins",
  "basePath",
  "publicUrl",
  "bindings",
  "limits",
  "onStreamFailure",
];

const isFunction = (value: unknown) => typeof value === "function";
const isString = (value: unknown) => typeof value === "string";
const isRecord = (value: unknown) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A bundler strips types without checking them, so the wrong kind of value does get here. */
const KINDS: [(keyof AgentOptions)[], (value: unknown) => boolean, string][] = [
  [["authenticate", "context", "onStreamFailure"], isFunction, "a function"],
  [["system"], (it) => isString(it) || isFunction(it), "a string, or a function that gives one"],
  [["admission"], (it) => isRecord(it) || isFunction(it), "{ token }, or a function that gives it"],
  [["tools", "commands", "bindings", "limits"], isRecord, "an object that holds each by name"],
  [["basePath", "publicUrl"], isString, "a string"],
  [["allowedOrigins"], (it) => Array.isArray(it) && it.every(isString), "a list of strings"],
  [["askUser"], (it) => typeof it === "boolean", "true or false"],
];

/** Defines an agent. Options that cannot work throw here, and name the remedy. */
export function createAgent<Env = AnyEnv>(options: AgentOptions<Env>): Agent<Env> {
  inspect(options);
  const definitions = { ...options.tools, ...(options.askUser && { ask_user: askUser }) };
  const tools = new Map(
    Object.entries(definitions).map(([name, it]) => [name, new CompiledTool(name, it)]),
  );
  const commands = Object.entries(options.commands ?? {});
  const config = {
    singleUser: !options.authenticate,
    hasContext: Boolean(options.context),
    binding: options.bindings?.session ?? "SESSION",
    basePath: encodeURI(options.basePath ?? ""),
    publicUrl: options.publicUrl,
    allowedOrigins: options.allowedOrigins ?? [],
    limits: options.limits ?? {},
    tools: [...tools.values()].map(({ spec }) => spec),
    commands: Object.fromEntries(commands.map(([name, { description }]) => [name, description])),
  };
  initSync({ module });
  const agent = new AgentHandle(JSON.stringify(config), callbacks(options, tools));
  return {
    name: options.name,
    fetch: (request, env) => agent.fetch(request, env),
    Session: class Session {
      readonly #inside: SessionHandle;

      constructor(state: unknown, env: Env) {
        this.#inside = agent.session(state, env);
      }

      fetch(request: Request): Promise<Response> {
        return this.#inside.fetch(request);
      }

      alarm(): void {
        this.#inside.alarm();
      }
    },
  };
}

function inspect(options: AgentOptions): void {
  refuseUnknown(options, OPTIONS);
  demand(typeof options.name === "string" && options.name, "An agent needs a name");
  demand(
    typeof options.model === "function" || isRecord(options.model?.openai),
    "An agent needs a model, such as openai({ apiKey, model })",
  );
  for (const [names, fits, kind] of KINDS) {
    for (const name of names) {
      demand(options[name] === undefined || fits(options[name]), `${name} must be ${kind}`);
    }
  }
  refuseUnknown(options.bindings ?? {}, ["session"]);
  demand(
    options.authenticate || options.admission,
    "An agent must know who may call it: pass authenticate, or for a single user " +
      "admission: ({ env }) => ({ token: env.TOKEN })",
  );
  demand(!(options.authenticate && options.admission), "Pass authenticate or admission, not both");
  if (typeof options.admission === "object") inspectAdmission(options.admission);
  demand(
    !(options.askUser && options.tools?.ask_user),
    "askUser adds a tool named ask_user; rename yours",
  );
  for (const [name, { description, run }] of Object.entries(options.commands ?? {})) {
    demand(/^[^\s/]+$/.test(name), `The command "${name}" must have no space or slash in its name`);
    demand(
      typeof description === "string" && typeof run === "function",
      `The command ${name} needs a description and a run function`,
    );
  }
}

/** An empty token is left to each request to refuse: the secret may be set after the deploy. */
function inspectAdmission(admission: Admission): void {
  if (!("open" in admission && admission.open)) return;
  const { token, openReason } = admission as { token?: string; openReason?: string };
  demand(!token, "admission has both a token and open: true; remove one");
  demand(openReason?.trim(), "Open admission needs an openReason that says why it is safe");
}
