// The fixture of the contract tests: `workers/agent.ts` on some host, a scripted model, and the
// service behind the agent's tools.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { after } from "node:test";
import type { AgentAs, Caller } from "stayline";
import type { Settings } from "../workers/agent.ts";
import {
  Client,
  type EventStream,
  type Json,
  type JsonResponse,
  type SessionEvent,
  until,
} from "./client.ts";
import { bundleForHost, startServer } from "./hosts.ts";
import {
  type Call,
  type Conversation,
  type Reply,
  startModel,
  textOf,
  toolCalls,
} from "./model.ts";
import { Person } from "./person.ts";

export * from "./client.ts";
export * from "./model.ts";
export * from "./person.ts";

export const API_KEY = "sk-SECRET-key";

/** One dispatch of a tool, with what its context object held. */
export interface Run {
  tool: string;
  input: Json;
  actionId: string;
  [field: string]: Json;
}

/** What a tool does: return, throw `ToolError`, throw anything else, ask, or start a job. */
export type Act =
  | { result: unknown }
  /** The arguments of `content()`. A number is an index into the context's `files`. */
  | { content: unknown[] }
  /** Reads each of the context's `files` in every way, and returns their hashes. */
  | { digests: true }
  | { refuse: string }
  | { crash: string }
  | { asks: object; state?: unknown }
  | { pending: number }
  | { handOff: object };

/** A session of its own, with its share of the model and of the service. */
export class Chat extends Client {
  readonly script: Conversation;
  /** The service's ledger. */
  readonly runs: Run[] = [];
  /** The ids of the actions whose signal fired. */
  readonly signalled: string[] = [];
  act: (run: Run) => Act | Promise<Act> = () => ({ result: "done" });
  /** What the rule of `pay` gives. */
  rule: (input: Json, caller: Required<Caller>) => unknown = () => false;
  /** What the `preview` and the `quotas` of `payout` give. */
  preview: (input: Json) => unknown = ({ cents }) => ({ title: `Pay out ${cents}` });
  quotas: (input: Json) => unknown = () => [];
  /** What the `reconcile` of `refund` gives. */
  reconcile: (asked: Json) => object = () => ({ outcome: "unknown" });
  /** More options for the model, or another `provider`, or the `version` of an AI SDK model. */
  model: object = {};
  /** That AI SDK model. It is given each prompt, and may make a call. */
  prompted: (prompt: Json[]) => Call | undefined = () => undefined;

  /** Its owner, on the routes that are not a session's. */
  readonly owner: Person;

  constructor(script: Conversation, owner: Person) {
    super(owner.url, { ...owner.access, session: script.id });
    this.script = script;
    this.owner = owner;
  }

  /** Starts a turn, here or in another of the owner's sessions, whose model makes these calls. */
  begin(calls: Call[], fields?: object, session: Client = this): Promise<EventStream> {
    this.script.otherwise(({ messages }) => {
      const asked = textOf(messages.at(-1)).match(/<calls>(.*)<\/calls>/)?.[1];
      return asked ? toolCalls(...JSON.parse(asked)) : "Noted.";
    });
    return session.submit(`<calls>${JSON.stringify(calls)}</calls>`, fields);
  }

  /** Runs a turn whose model makes one call. */
  async call(name: string, args: object, session?: Client) {
    const stream = await this.begin([{ name, args }], {}, session);
    return { taskId: stream.taskId, events: await stream.all() };
  }

  /** The messages of the latest request to the model. */
  get sent(): Json[] {
    return this.script.requests.at(-1)?.body.messages ?? [];
  }

  /** Runs a turn to whatever end it has. */
  async run(prompt: string, fields?: object): Promise<SessionEvent[]> {
    return (await this.submit(prompt, fields)).all();
  }

  async command(name: string, args?: string): Promise<Json> {
    return (await this.post("/command", { name, args })).body;
  }

  /** Makes tools wait until `release`, after which they all do `act`. */
  holdTools(act: Act = { result: "done" }) {
    const held = Promise.withResolvers<Act>();
    this.act = () => held.promise;
    return {
      reached: (count = 1) => until(() => this.runs.length >= count),
      release: () => held.resolve(act),
    };
  }

  idle(): Promise<unknown> {
    return until(async () => !(await this.executing()));
  }

  /** Asserts that the next turn works, with a history that the strict model accepts. */
  async carriesOn(): Promise<void> {
    await this.idle();
    this.script.otherwise(() => "Still here.");
    assert.equal((await this.turn("And now?")).at(-1)?.data.response, "Still here.");
    assert.deepEqual(this.script.refusals, []);
  }
}

export const bearer = (tenantId: string, actorId: string, roles?: string[]): string =>
  JSON.stringify({ tenantId, actorId, roles });

/** The callbacks that belong to no chat. A throw here is a throw in the Worker. */
export interface Hooks {
  authorize(asked: { caller: Caller; task: Json; operation: string }): unknown;
  limit(asked: { caller: Caller; url: string }): unknown;
  card(asked: { caller: Caller }): unknown;
  budgets(asked: { caller: Caller; session?: string }): unknown;
  beforeModel(asked: { caller: Caller; modelCalls: number; messages: Json[] }): unknown;
  available(asked: { caller: Caller; context?: Json }): unknown;
  failure(told: Json): unknown;
  onEvent(told: { event: Json }): unknown;
  directory(delivery: { name: string; call: string }): unknown;
}

const PROVIDER = (process.env.STAYLINE_PROVIDER || "openai") as Settings["provider"];

const bundles: Record<string, ReturnType<typeof bundleForHost>> = {};

function workerFor(provider = PROVIDER) {
  const name = provider?.startsWith("aiSdk") ? "ai-sdk" : "agent";
  bundles[name] ??= bundleForHost(new URL(`../workers/${name}.ts`, import.meta.url));
  return bundles[name];
}

// Bundle at load: `after` attaches to the test that made the awaited promise, which may be over.
void workerFor();

/** Call it at the top of a file or inside a test: all that it starts ends when that does. */
export async function startApp(settings: Settings = {}, entry = workerFor(settings.provider)) {
  const chats = new Map<string, Chat>();
  const hooks: Hooks = {
    authorize: () => true,
    limit: () => true,
    budgets: () => [],
    card() {},
    beforeModel() {},
    available: () => true,
    failure() {},
    onEvent() {},
    directory() {},
  };
  const model = await startModel();
  const service = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const message: Json = await json(request).catch(() => undefined);
    if (!message) return; // The Worker was killed while sending.
    const chat = chats.get(message.context?.chat ?? message.caller?.actorId);
    const reply = await serve(message, hooks, chat).catch((error) => ({ crash: error.message }));
    response.end(JSON.stringify(reply));
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const vars = (changes?: Settings) => ({
    SETTINGS: JSON.stringify({ provider: PROVIDER, ...settings, ...changes }),
    MODEL_URL: model.url,
    SERVICE_URL: `http://127.0.0.1:${(service.address() as AddressInfo).port}`,
  });
  const objects = {
    [settings.bindings?.session ?? "SESSION"]: "Session",
    [settings.bindings?.directory ?? "DIRECTORY"]: "Directory",
  };
  const server = await startServer({
    entry: await entry,
    vars: vars(),
    objects,
    aiUrl: model.url,
    ...(settings.bucket && { bucket: "FILES" }),
  });
  after(async () => {
    await server.stop();
    service.close().closeAllConnections();
    await model.stop();
    assert.doesNotMatch(server.logs, /panicked|RuntimeError/);
  });

  const origin = server.url + (settings.basePath ?? "");
  const person = (tenantId: string, actorId: string, roles?: string[]) =>
    new Person(origin, { tenantId, actorId, roles }, { token: bearer(tenantId, actorId, roles) });

  function chatIn(tenantId: string, replies: Reply[], roles?: string[], actorId?: string): Chat {
    const script = model.script(...replies);
    // With `admission` all chats share one caller, so the request's context identifies the chat.
    const headers = { "x-context": `{"chat":"${script.id}"}` };
    const token = settings.admission?.token?.trim();
    const owner = settings.admission
      ? new Person(origin, { tenantId: "default", actorId: "default" }, { token, headers })
      : person(tenantId, actorId ?? script.id, roles);
    const chat = new Chat(script, owner);
    chats.set(actorId ?? script.id, chat);
    return chat;
  }

  /** Runs one of the acts of `workers/backstage.ts`, and throws what it threw. */
  async function backstage(act: string, ...args: unknown[]): Promise<Json> {
    const { body } = await new Client(server.url).post("/", args, { "x-backstage": act });
    if (body.thrown) throw Object.assign(new Error(), body.thrown);
    return body.value;
  }

  return {
    server,
    model,
    hooks,
    person,
    backstage,
    /** The keys in the bucket of `settings.bucket`. */
    bucketKeys: (): Promise<string[]> => backstage("bucketKeys"),
    /** `agent.as(env, caller)`, inside the Worker. */
    as: (caller: Caller) =>
      new Proxy({} as Record<keyof AgentAs, (...args: unknown[]) => Promise<Json>>, {
        get:
          (_, method) =>
          (...args: unknown[]) =>
            backstage("as", caller, method, ...args),
      }),
    /** A tenant of its own, so that its inbox and audit hold only what one test put there. */
    tenant(id: string = randomUUID()) {
      return {
        id,
        staff: person(id, "sam", ["staff"]),
        operator: person(id, "olga", ["operator"]),
        /** A new caller, whose writes need what `approval` says. */
        customer: (approval: unknown = false, roles?: string[], actorId?: string): Chat =>
          Object.assign(chatIn(id, [], roles, actorId), { rule: () => approval }),
      };
    },
    /** SIGKILL, then a start on the same disk with these settings changed. */
    deploy: (changes?: Settings) => server.restart({ vars: vars(changes) }),
    /** Waits for `onStreamFailure` to be given something that matches. */
    reported: (pattern: RegExp) => until(() => pattern.test(server.logs)),
    chat: (...replies: Reply[]): Chat => chatIn("acme", replies),
  };
}

export type App = Awaited<ReturnType<typeof startApp>>;

async function serve({ topic, ...run }: Run, hooks: Hooks, chat?: Chat): Promise<object> {
  if (topic in hooks) return { verdict: await hooks[topic as keyof Hooks](run as never) };
  if (topic === "model") {
    return { apiKey: API_KEY, model: chat?.script.id ?? "scripted", ...chat?.model };
  }
  assert(chat, "a tool ran for no chat");
  if (topic === "rule") return { approval: await chat.rule(run.input, run.caller) };
  if (topic === "preview") return { preview: await chat.preview(run.input) };
  if (topic === "quotas") return { quotas: await chat.quotas(run.input) };
  if (topic === "prompt") return { call: chat.prompted(run.prompt) };
  if (topic === "reconcile") return chat.reconcile(run);
  if (topic === "signal") return { count: chat.signalled.push(run.actionId) };
  chat.runs.push(run);
  return chat.act(run);
}

/** The events as `[name, data]`, with neighbouring deltas joined, since frames vary by timing. */
export function joined(events: SessionEvent[]): [string, Json][] {
  const pairs: [string, Json][] = [];
  for (const { event, data } of events) {
    const last = pairs.at(-1);
    if (event === "text_delta" && last?.[0] === event) last[1].delta += data.delta;
    else pairs.push([event, { ...data }]);
  }
  return pairs;
}

export const names = (events: SessionEvent[]): string[] => joined(events).map(([name]) => name);

export const dataOf = (events: SessionEvent[], name: string): Json[] =>
  events.filter(({ event }) => event === name).map(({ data }) => data);

/** The `result` of each `tool_end`. */
export const results = (events: SessionEvent[]): string[] =>
  dataOf(events, "tool_end").map(({ result }) => result);

/** Asserts a status, and a body with a stable code and a message that names the cause. */
export function assertRefused(response: { status: number; body: Json }, status: number, why = /./) {
  assert.equal(response.status, status, JSON.stringify(response.body));
  assert.match(response.body.error, why);
  assert.match(response.body.code, /^[a-z_]+$/);
}

/** The server takes an oversized body for half a second, so only a slower upload may be reset. */
export async function assertTooLarge(send: () => Promise<JsonResponse>, tries = 3): Promise<void> {
  const began = performance.now();
  const answer = await send().catch((error) => {
    if (tries === 1 || performance.now() - began < 500) throw error;
  });
  return answer ? assertRefused(answer, 413, /bodyBytes/) : assertTooLarge(send, tries - 1);
}

/** Asserts that a turn's one ending is an `error` that matches, and that it leaks nothing. */
export function assertFailed(events: SessionEvent[], why: RegExp): void {
  const endings = names(events).filter((name) => /^(complete|interrupted|error)$/.test(name));
  assert.deepEqual([endings, events.at(-1)?.event], [["error"], "error"]);
  assert.match(events.at(-1)?.data.message, why);
  assert.doesNotMatch(JSON.stringify(events), /SECRET|127\.0\.0\.1/);
}
