// A2A on the bare wire, over either binding, and a receiver for its webhooks.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { after, describe } from "node:test";
import { type App, type Client, EventStream, type Json, type Reply, until } from "./app.ts";

export const BINDINGS = ["JSONRPC", "HTTP+JSON"] as const;
export type Binding = (typeof BINDINGS)[number];

export const ABOUT = { description: "An agent under test" };
export const VERSION = { "a2a-version": "1.0" };

const CONFIGS = "/tasks/{taskId}/pushNotificationConfigs";
const ROUTES: Record<string, [verb: string, path: string]> = {
  SendMessage: ["POST", "/message:send"],
  SendStreamingMessage: ["POST", "/message:stream"],
  GetTask: ["GET", "/tasks/{id}"],
  ListTasks: ["GET", "/tasks"],
  CancelTask: ["POST", "/tasks/{id}:cancel"],
  SubscribeToTask: ["POST", "/tasks/{id}:subscribe"],
  CreateTaskPushNotificationConfig: ["POST", CONFIGS],
  GetTaskPushNotificationConfig: ["GET", `${CONFIGS}/{id}`],
  ListTaskPushNotificationConfigs: ["GET", CONFIGS],
  DeleteTaskPushNotificationConfig: ["DELETE", `${CONFIGS}/{id}`],
  GetExtendedAgentCard: ["GET", "/extendedAgentCard"],
};
export const METHODS = Object.keys(ROUTES);

/** Each error's JSON-RPC code, HTTP status and status name. Those in capitals are also reasons. */
const ERRORS = {
  TASK_NOT_FOUND: [-32001, 404, "NOT_FOUND"],
  TASK_NOT_CANCELABLE: [-32002, 400, "FAILED_PRECONDITION"],
  PUSH_NOTIFICATION_NOT_SUPPORTED: [-32003, 400, "FAILED_PRECONDITION"],
  UNSUPPORTED_OPERATION: [-32004, 400, "FAILED_PRECONDITION"],
  CONTENT_TYPE_NOT_SUPPORTED: [-32005, 400, "INVALID_ARGUMENT"],
  INVALID_AGENT_RESPONSE: [-32006, 500, "INTERNAL"],
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: [-32007, 400, "FAILED_PRECONDITION"],
  EXTENSION_SUPPORT_REQUIRED: [-32008, 400, "FAILED_PRECONDITION"],
  VERSION_NOT_SUPPORTED: [-32009, 400, "FAILED_PRECONDITION"],
  unparsable: [-32700, 400, "INVALID_ARGUMENT"],
  envelope: [-32600, 400, "INVALID_ARGUMENT"],
  method: [-32601, 404, "NOT_FOUND"],
  invalid: [-32602, 400, "INVALID_ARGUMENT"],
  internal: [-32603, 500, "INTERNAL"],
  exhausted: [-32000, 429, "RESOURCE_EXHAUSTED"],
} as const;
export type ErrorName = keyof typeof ERRORS;

type Fields = Record<string, string>;
/** A string is one text part. */
type Content = string | Json[];

export const message = (content: Content, fields?: object) => ({
  messageId: randomUUID(),
  role: "ROLE_USER",
  parts: typeof content === "string" ? [{ text: content }] : content,
  ...fields,
});

export class A2a {
  readonly binding: Binding;
  readonly #client: Client;

  constructor(binding: Binding, client: Client) {
    this.binding = binding;
    this.#client = client;
  }

  request(method: string, params: Json = {}, headers: Fields = VERSION, query = "") {
    const send = (verb: string, path: string, body?: object) =>
      this.#client.fetch(`/a2a${path}`, {
        method: verb,
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      });
    if (this.binding === "JSONRPC") {
      return send("POST", `?${query}`, { jsonrpc: "2.0", id: 7, method, params });
    }
    const [verb, template] = ROUTES[method] ?? ["POST", `/${method}`];
    const rest = { ...params };
    const path = template.replace(/{(\w+)}/g, (_, name) => {
      delete rest[name];
      return encodeURIComponent(params[name]);
    });
    if (verb === "POST") return send(verb, `${path}?${query}`, rest);
    const given = Object.entries<string>(rest).filter(([, value]) => value != null);
    return send(verb, `${path}?${new URLSearchParams(given)}&${query}`);
  }

  /** Asserts success, and gives the result. */
  async call(...request: Parameters<A2a["request"]>): Promise<Json> {
    const response = await this.request(...request);
    const body: Json = await response.json();
    assert.equal(response.status, 200, JSON.stringify(body));
    return this.unwrap(body);
  }

  unwrap(body: Json): Json {
    if (this.binding === "HTTP+JSON") return body;
    const { result, ...envelope } = body;
    assert.deepEqual(envelope, { jsonrpc: "2.0", id: 7 });
    return result;
  }

  /** Asserts all that the protocol says of this error, and gives its message and details. */
  async refuses(name: ErrorName, ...request: Parameters<A2a["request"]>) {
    return this.assertError(name, await this.request(...request));
  }

  async assertError(name: ErrorName, response: Response, id: unknown = 7) {
    const text = await response.text();
    assert.equal(response.status, this.binding === "JSONRPC" ? 200 : ERRORS[name][1], text);
    assert.match(response.headers.get("content-type") ?? "", /json$/, text);
    return this.assertErrorBody(name, JSON.parse(text), id);
  }

  assertErrorBody(name: ErrorName, { error, ...envelope }: Json, id: unknown = 7) {
    const [code, http, status] = ERRORS[name];
    const rpc = this.binding === "JSONRPC";
    assert.deepEqual(envelope, rpc ? { jsonrpc: "2.0", id } : {});
    const { message, [rpc ? "data" : "details"]: details = [], ...codes } = error;
    assert.deepEqual(codes, rpc ? { code } : { code: http, status }, message);
    assert.match(message, /\w/);
    if (name === name.toUpperCase()) {
      const type = "type.googleapis.com/google.rpc.ErrorInfo";
      assert.deepEqual(details, [{ "@type": type, reason: name, domain: "a2a-protocol.org" }]);
    }
    return { message, details };
  }

  /** A blocking send. */
  async send(content: Content, fields?: object, configuration?: object): Promise<Json> {
    const params = { message: message(content, fields), configuration };
    return (await this.call("SendMessage", params)).task;
  }

  /** A send that returns at once. */
  begin(content: Content, fields?: object, configuration?: object): Promise<Json> {
    return this.send(content, fields, { ...configuration, returnImmediately: true });
  }

  get(id: string, fields?: object): Promise<Json> {
    return this.call("GetTask", { id, ...fields });
  }

  /** The ids on the first page. */
  async listed(filter?: object): Promise<string[]> {
    return (await this.call("ListTasks", filter)).tasks.map(({ id }: Json) => id);
  }

  reaches(id: string, state: string): Promise<Json> {
    return until(async () => {
      const task = await this.get(id);
      return stateOf(task) === state && task;
    });
  }

  async stream(content: Content, fields?: object, configuration?: object): Promise<Updates> {
    const params = { message: message(content, fields), configuration };
    return new Updates(this, await this.request("SendStreamingMessage", params));
  }

  async subscribe(id: string): Promise<Updates> {
    return new Updates(this, await this.request("SubscribeToTask", { id }));
  }
}

/** A stream, and the task that a client builds from it. It asserts the rules of order as it reads. */
export class Updates {
  readonly events: EventStream;
  readonly seen: Json[] = [];
  task: Json;
  readonly #a2a: A2a;

  constructor(a2a: A2a, response: Response) {
    assert.equal(response.status, 200);
    assert.equal(response.headers.get("content-type"), "text/event-stream");
    this.events = new EventStream(response);
    this.#a2a = a2a;
  }

  get states(): string[] {
    return this.seen.flatMap(({ task, statusUpdate }) =>
      task || statusUpdate ? stateOf(task ?? statusUpdate) : [],
    );
  }

  get chunks(): Json[] {
    return this.seen.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
  }

  /** Reads until `done`, and gives the task. Throws if the stream ends first. */
  async until(done: (task: Json) => unknown = () => true): Promise<Json> {
    while (!this.task || !done(this.task)) assert(await this.#next(), JSON.stringify(this.seen));
    return this.task;
  }

  /** Reads until the server closes the stream, and gives the task. */
  async end(): Promise<Json> {
    while (await this.#next());
    return this.task;
  }

  async #next(): Promise<boolean> {
    const event = await this.events.next();
    if (!event) return false;
    assert.equal(event.event, "message", JSON.stringify(event.data));
    const response = this.#a2a.unwrap(event.data);
    assert.equal(Object.keys(response).length, 1);
    assert.equal("task" in response, this.seen.length === 0, "a snapshot comes first, and once");
    this.seen.push(response);
    if (response.task) this.task = structuredClone(response.task);
    else this.#apply(structuredClone(response.statusUpdate ?? response.artifactUpdate));
    return true;
  }

  #apply({ taskId, contextId, status, artifact, append }: Json): void {
    assert.deepEqual([taskId, contextId], [this.task.id, this.task.contextId]);
    assert.doesNotMatch(stateOf(this.task), /COMPLETED|FAILED|CANCELED/);
    if (status) this.task.status = status;
    else if (append) this.task.artifacts[0].parts.push(...artifact.parts);
    else this.task.artifacts = [artifact];
    if (artifact) assert.equal(artifact.artifactId, "answer");
  }
}

export const stateOf = ({ status }: Json): string => status.state.match(/^TASK_STATE_(.+)/)[1];

export const textIn = ({ parts }: Json): string => parts.map(({ text }: Json) => text).join("");

export const answerIn = ({ artifacts = [] }: Json): string => artifacts.map(textIn).join("");

/** The data parts of the status message: one for each open prompt. */
export const promptsIn = ({ status }: Json): Json[] =>
  status.message.parts.flatMap(({ data }: Json) => data ?? []);

export const decision = ({ approvalId, preparedHash }: Json, approved: unknown = true) => ({
  data: { approvalId, preparedHash, approved },
});

/** A new caller in a tenant of its own, whose model gives these replies and then "Noted." */
export function caller(app: App, binding: Binding, ...replies: Reply[]) {
  const tenant = app.tenant();
  const chat = tenant.customer("caller");
  chat.script.reply(...replies).otherwise(() => "Noted.");
  return { tenant, chat, a2a: new A2a(binding, chat.owner) };
}

export function overBoth(tests: (binding: Binding) => void, concurrency = true): void {
  for (const binding of BINDINGS) describe(binding, { concurrency }, () => tests(binding));
}

export interface Post {
  headers: IncomingHttpHeaders;
  body: Json;
  status: number;
}

/** One URL of a receiver. */
export class Webhook {
  readonly url: string;
  readonly posts: Post[] = [];
  /** What it answers. A redirect leads to `location`. */
  status = 204;
  location = "";

  constructor(url: string) {
    this.url = url;
  }

  /** The states that it has acknowledged. */
  get states(): string[] {
    return this.posts.filter(({ status }) => status < 300).map(({ body }) => stateOf(body.task));
  }

  /** Waits until it has acknowledged this state. */
  hears(state: string): Promise<Post> {
    return until(() =>
      this.posts.find(({ status, body }) => status < 300 && stateOf(body.task) === state),
    );
  }
}

/** Call it at the top of a file or inside a test, as `startApp`. */
export async function startReceiver() {
  const webhooks = new Map<string | undefined, Webhook>();
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!request.complete) return; // The Worker was killed while sending.
    const { posts, status, location } = webhooks.get(request.url) ?? new Webhook("");
    posts.push({ headers: request.headers, body, status });
    response.writeHead(status, location ? { location } : {}).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    webhook(): Webhook {
      const path = `/${randomUUID()}`;
      const webhook = new Webhook(origin + path);
      webhooks.set(path, webhook);
      return webhook;
    },
  };
}
