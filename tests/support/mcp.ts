// The fixture of the MCP tests: `workers/mcp.ts` on workerd, the service behind its tools, and a
// client that writes each message by hand.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { after } from "node:test";
import type { Caller, ContentBlock } from "stayline";
import type { Settings } from "../workers/mcp.ts";
import type { Chat } from "./app.ts";
import { bundle } from "./bundle.ts";
import { Client, EventStream, type Json, type JsonResponse, until } from "./client.ts";
import { type Conversation, startModel } from "./model.ts";
import { Workerd } from "./workerd.ts";

export { type Json, until } from "./client.ts";

export const IO = "io.modelcontextprotocol/";
export const MODERN = "2026-07-28";
export const TASKS = { extensions: { [`${IO}tasks`]: {} } };
export const REFUND = { order: "1001", cents: 500 };
export const APPROVE = { action: "accept", content: { approved: true } };

/** What a tool does. `workers/mcp.ts` acts it out. */
export type Act =
  | { result: unknown }
  | { blocks: ContentBlock[] }
  | { refuse: string }
  | { crash: string }
  | { fault: { code: number; message: string; data?: unknown } }
  | { asks: object; state?: unknown }
  | { needsTask: true; state?: unknown }
  | { pending: number };

/** Null leaves out a header that would otherwise be sent. */
type Changes = Record<string, string | null>;

/** A caller of its own, with its share of the model and of the service. */
export class User {
  readonly caller: Caller;
  readonly script: Conversation;
  readonly token: string;
  /** For the agent's other routes. */
  readonly http: Client;
  /** The service's ledger: each dispatch, with what its context object held. */
  readonly runs: Json[] = [];
  act: (run: Json) => Act | Promise<Act> = () => ({ result: "done" });
  /** What the approval rules give. */
  approval: unknown = false;
  /** A 2025 version makes this a client that sends no envelope. */
  version = MODERN;
  capabilities: object = { elicitation: {}, ...TASKS };

  constructor(origin: string, script: Conversation, caller?: Partial<Caller>, token?: string) {
    this.script = script;
    this.caller = { tenantId: "acme", actorId: script.id, ...caller };
    this.token = token ?? btoa(JSON.stringify(this.caller));
    this.http = new Client(origin, { token: this.token });
  }

  /** A well-formed request, for a test to send or to spoil. */
  request(method: string, params: Json = {}): { body: Json; headers: Changes } {
    const body = { jsonrpc: "2.0", id: 7, method, params };
    const headers: Changes = { "mcp-protocol-version": this.version };
    if (this.version.startsWith("2025")) return { body, headers };
    const _meta = {
      [`${IO}protocolVersion`]: this.version,
      [`${IO}clientCapabilities`]: this.capabilities,
      ...params._meta,
    };
    return {
      body: { ...body, params: { ...params, _meta } },
      headers: { ...headers, "mcp-method": method, "mcp-name": params.name ?? params.taskId },
    };
  }

  post(body: unknown, changes: Changes = {}, signal = AbortSignal.timeout(30_000)) {
    const headers = Object.entries({
      authorization: `Bearer ${this.token}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      ...changes,
    }).filter(([, value]) => value != null);
    const text = typeof body === "string" ? body : JSON.stringify(body);
    return fetch(`${this.http.url}/mcp`, { method: "POST", headers, body: text, signal });
  }

  fetch(method: string, params?: object, changes?: Changes, signal?: AbortSignal) {
    const { body, headers } = this.request(method, params);
    return this.post(body, { ...headers, ...changes }, signal);
  }

  /** Gives any answer, for the test to assert. */
  async send(method: string, params?: object, changes?: Changes): Promise<JsonResponse> {
    return read(await this.fetch(method, params, changes));
  }

  async stream(method: string, params?: object): Promise<EventStream> {
    const response = await this.fetch(method, params);
    assert.equal(response.headers.get("content-type"), "text/event-stream");
    return new EventStream(response);
  }

  /** Throws unless the answer is a result. */
  async result(method: string, params?: object, changes?: Changes): Promise<Json> {
    const { status, body } = await this.send(method, params, changes);
    assert.deepEqual([status, body.error, body.id], [200, undefined, 7]);
    return body.result;
  }

  call(name: string, args: object = {}, more?: object, changes?: Changes): Promise<Json> {
    return this.result("tools/call", { name, arguments: args, ...more }, changes);
  }

  get(taskId: string): Promise<Json> {
    return this.result("tasks/get", { taskId });
  }

  update(taskId: string, inputResponses: object): Promise<Json> {
    return this.result("tasks/update", { taskId, inputResponses });
  }

  /** Polls until the task has this status, and gives it. */
  reaches(taskId: string, status: string): Promise<Json> {
    return until(async () => {
      const task = await this.get(taskId);
      return task.status === status && task;
    });
  }

  /** Starts a refund that its caller must approve, and gives the key to answer under. */
  async parkedRefund(): Promise<{ taskId: string; key: string; task: Json }> {
    this.approval = "caller";
    const { taskId } = await this.call("refund", REFUND);
    const task = await this.reaches(taskId, "input_required");
    return { taskId, key: Object.keys(task.inputRequests)[0], task };
  }

  /** Waits for a task's item to be in this caller's inbox. */
  inboxItem(taskId: string): Promise<Json> {
    return until(async () =>
      (await this.http.get("/inbox")).body.items.find((item: Json) => item.taskId === taskId),
    );
  }

  async decide(taskId: string, approved: boolean): Promise<void> {
    const { id, preparedHash } = await this.inboxItem(taskId);
    assert.equal((await this.http.post(`/inbox/${id}`, { preparedHash, approved })).status, 200);
  }

  /** Calls a method of `agent.as`. */
  async host(method: string, ...args: unknown[]): Promise<Json> {
    return (await this.http.post("/host", { caller: this.caller, method, args })).body;
  }

  /** Makes tools wait until `release`. */
  holdTools() {
    const held = Promise.withResolvers<Act>();
    this.act = () => held.promise;
    return {
      reached: () => until(() => this.runs.length > 0),
      release: (act: Act = { result: "done" }) => held.resolve(act),
    };
  }
}

/** The owner of a chat, as a client of the agent that `startApp` serves. */
export const userOf = ({ owner, script }: Chat): User =>
  new User(owner.url, script, owner.caller, owner.access.token);

const worker = bundle(new URL("../workers/mcp.ts", import.meta.url));

/** Call it at the top of a file or inside a test: all that it starts ends when that does. */
export async function startMcp(settings: Settings = {}, keys: object[] = []) {
  const users = new Map<string, User>();
  const model = await startModel();
  const service = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    if (request.url === "/keys") return void response.end(JSON.stringify({ keys }));
    const message: Json = await json(request).catch(() => undefined);
    if (!message) return; // The Worker was killed while sending.
    response.end(JSON.stringify(await serve(message, users.get(message.caller.actorId))));
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  const vars = (changes?: Settings) => ({
    SETTINGS: JSON.stringify({ ...settings, ...changes }),
    MODEL_URL: model.url,
    SERVICE_URL: `http://127.0.0.1:${(service.address() as AddressInfo).port}`,
  });
  const objects = { SESSION: "Session", DIRECTORY: "Directory" };
  let server: Workerd | undefined;
  after(async () => {
    await server?.stop();
    service.close().closeAllConnections();
    await model.stop();
    assert.doesNotMatch(server?.logs ?? "", /panicked|RuntimeError/);
  });
  server = await Workerd.start({ entry: await worker, vars: vars(), objects });
  const origin = server.url + (settings.basePath ?? "");

  return {
    server,
    /** SIGKILL, then a start on the same disk with these settings changed. */
    deploy: (changes?: Settings) => server.restart({ vars: vars(changes) }),
    /** Whether the signal of one of this user's tools has fired. */
    signalled: ({ caller }: User) => server.logs.includes(`Signalled ${caller.actorId}`),
    user(fields: Partial<Pick<User, "version" | "capabilities">> = {}, caller?: Partial<Caller>) {
      const user = Object.assign(new User(origin, model.script(), caller), fields);
      if (!users.has(user.caller.actorId)) users.set(user.caller.actorId, user);
      return user;
    },
  };
}

async function serve({ topic, ...run }: Json, user?: User): Promise<object> {
  assert(user, "a tool ran for no user");
  if (topic === "rule") return { approval: user.approval };
  user.runs.push(run);
  return user.act(run);
}

export async function read(response: Response): Promise<JsonResponse> {
  assert.equal(response.headers.get("content-type"), "application/json");
  return { status: response.status, headers: response.headers, body: await response.json() };
}

export const textOf = (result: Json): string =>
  result.content.map(({ text }: Json) => text).join("\n");

/** Asserts a JSON-RPC error that echoes the request's id, and gives its data. */
export function assertFault({ status, body }: JsonResponse, http: number, code: number): Json {
  const got = [status, body.jsonrpc, body.id, body.error?.code, body.result];
  assert.deepEqual(got, [http, "2.0", 7, code, undefined], JSON.stringify(body));
  assert.doesNotMatch(body.error.message, /^$|SECRET/);
  return body.error.data;
}

/** Asserts a tool-level failure that says why, and leaks nothing. */
export function assertToolError(result: Json, why: RegExp): void {
  assert.equal(result.isError, true, JSON.stringify(result));
  assert.match(textOf(result), why);
  assert.doesNotMatch(JSON.stringify(result), /SECRET/);
}
