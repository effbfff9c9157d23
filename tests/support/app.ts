// The fixture of the contract tests: `workers/agent.ts` on workerd, a scripted model, and the
// service behind the agent's tools.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { after } from "node:test";
import type { Settings } from "../workers/agent.ts";
import { bundle } from "./bundle.ts";
import { Client, type Json, type SessionEvent, until } from "./client.ts";
import { type Conversation, type Reply, startModel } from "./model.ts";
import { Workerd } from "./workerd.ts";

export * from "./client.ts";
export * from "./model.ts";

export const API_KEY = "sk-SECRET-key";

/** One dispatch of a tool, with what its context object held. */
export interface Run {
  tool: string;
  input: Json;
  actionId: string;
  [field: string]: Json;
}

/** What a tool does: return, throw `ToolError`, throw anything else, or ask. */
export type Act =
  { result: unknown } | { refuse: string } | { crash: string } | { asks: object; state?: unknown };

/** A session of its own, with its share of the model and of the service. */
export class Chat extends Client {
  readonly script: Conversation;
  /** The service's ledger. */
  readonly runs: Run[] = [];
  /** The ids of the actions whose signal fired. */
  readonly signalled: string[] = [];
  act: (run: Run) => Act | Promise<Act> = () => ({ result: "done" });
  /** What the rule of `pay` gives. */
  rule: (input: Json) => unknown = () => false;
  /** More options for `openai()`. */
  model: object = {};

  constructor(script: Conversation, ...client: ConstructorParameters<typeof Client>) {
    super(...client);
    this.script = script;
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

const worker = bundle(new URL("../workers/agent.ts", import.meta.url));

/** Call it at the top of a file or inside a test: all that it starts ends when that does. */
export async function startApp(settings: Settings = {}) {
  const chats = new Map<string, Chat>();
  const model = await startModel();
  const service = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const message: Json = await json(request).catch(() => undefined);
    if (!message) return; // The Worker was killed while sending.
    const chat = chats.get(message.context?.chat ?? message.caller.actorId);
    const reply = await serve(message, chat).catch((error) => ({ crash: error.message }));
    response.end(JSON.stringify(reply));
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const vars = (changes?: Settings) => ({
    SETTINGS: JSON.stringify({ ...settings, ...changes }),
    MODEL_URL: model.url,
    SERVICE_URL: `http://127.0.0.1:${(service.address() as AddressInfo).port}`,
  });
  const objects = {
    [settings.bindings?.session ?? "SESSION"]: "Session",
    [settings.bindings?.directory ?? "DIRECTORY"]: "Directory",
  };
  const server = await Workerd.start({ entry: await worker, vars: vars(), objects });
  after(async () => {
    await server.stop();
    service.close().closeAllConnections();
    await model.stop();
    assert.doesNotMatch(server.logs, /panicked|RuntimeError/);
  });

  return {
    server,
    model,
    /** SIGKILL, then a start on the same disk with these settings changed. */
    deploy: (changes?: Settings) => server.restart({ vars: vars(changes) }),
    /** Waits for `onStreamFailure` to be given something that matches. */
    reported: (pattern: RegExp) => until(() => pattern.test(server.logs)),
    chat(...replies: Reply[]): Chat {
      const script = model.script(...replies);
      const { id } = script;
      // The one caller of `admission` cannot tell chats apart, so there the context does.
      const access = settings.admission
        ? { token: settings.admission.token?.trim(), headers: { "x-context": `{"chat":"${id}"}` } }
        : { token: bearer("acme", id) };
      const origin = server.url + (settings.basePath ?? "");
      const chat = new Chat(script, origin, { session: id, ...access });
      chats.set(id, chat);
      return chat;
    },
  };
}

export type App = Awaited<ReturnType<typeof startApp>>;

async function serve({ topic, ...run }: Run, chat?: Chat): Promise<object> {
  if (topic === "model") {
    return { apiKey: API_KEY, model: chat?.script.id ?? "scripted", ...chat?.model };
  }
  assert(chat, "a tool ran for no chat");
  if (topic === "rule") return { approval: await chat.rule(run.input) };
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

/** Asserts that a turn's one ending is an `error` that matches, and that it leaks nothing. */
export function assertFailed(events: SessionEvent[], why: RegExp): void {
  const endings = names(events).filter((name) => /^(complete|interrupted|error)$/.test(name));
  assert.deepEqual([endings, events.at(-1)?.event], [["error"], "error"]);
  assert.match(events.at(-1)?.data.message, why);
  assert.doesNotMatch(JSON.stringify(events), /SECRET|127\.0\.0\.1/);
}
