// A client for the routes of one session.

import { EventStream, type Json, type SessionEvent } from "./events.ts";
import { until } from "./until.ts";

export { answerOf, EventStream, type Json, type SessionEvent } from "./events.ts";
export { until } from "./until.ts";

type Fields = Record<string, string>;

export interface ClientOptions {
  token?: string;
  /** Without a name, the routes at the root are used. */
  session?: string;
  headers?: Fields;
  /** Bounds each request with its stream, so that a stuck server fails the test. */
  timeoutMs?: number;
}

export interface JsonResponse {
  status: number;
  headers: Headers;
  body: Json;
}

export class Client {
  readonly url: string;
  readonly #headers: Fields;
  readonly #timeoutMs: number;

  constructor(origin: string, { token, session, headers, timeoutMs = 30_000 }: ClientOptions = {}) {
    this.url = session === undefined ? origin : `${origin}/sessions/${encodeURIComponent(session)}`;
    this.#headers = {
      ...(token !== undefined && { authorization: `Bearer ${token}` }),
      ...headers,
    };
    this.#timeoutMs = timeoutMs;
  }

  /** Any request, with the credentials added. */
  fetch(path: string, init: Omit<RequestInit, "headers"> & { headers?: Fields } = {}) {
    return fetch(this.url + path, {
      signal: AbortSignal.timeout(this.#timeoutMs),
      ...init,
      headers: { ...this.#headers, ...init.headers },
    });
  }

  /** Gives any status, for the test to assert. So does `post`. */
  async get(path: string, headers?: Fields): Promise<JsonResponse> {
    return readJson(await this.fetch(path, { headers }));
  }

  async post(path: string, body?: unknown, headers?: Fields): Promise<JsonResponse> {
    return readJson(await this.#post(path, body, headers));
  }

  async delete(path = ""): Promise<JsonResponse> {
    return readJson(await this.fetch(path, { method: "DELETE" }));
  }

  /** Starts a turn. Throws unless a stream comes back: use `post` to test a refusal. */
  async submit(prompt: string, fields?: object, headers?: Fields): Promise<EventStream> {
    return readEvents(await this.#post("/submit", { prompt, ...fields }, headers));
  }

  /** Runs a turn and gives its events. Throws unless the last one is `complete`. */
  async turn(prompt: string, fields?: object): Promise<SessionEvent[]> {
    const events = await (await this.submit(prompt, fields)).all();
    if (events.at(-1)?.event === "complete") return events;
    throw new Error(`The turn ended with ${JSON.stringify(events.at(-1))}`);
  }

  async events(lastId?: string): Promise<EventStream> {
    const headers: Fields = lastId === undefined ? {} : { "last-event-id": lastId };
    return readEvents(await this.fetch("/events", { headers }));
  }

  /** Like `events`, but waits while the session is at its readers limit. */
  eventsWhenFree(lastId = ""): Promise<EventStream> {
    return until(async () => {
      const response = await this.fetch("/events", { headers: { "last-event-id": lastId } });
      if (response.status !== 429) return readEvents(response);
      await response.body?.cancel();
    });
  }

  messages(): Promise<Json[]> {
    return this.#read("/messages");
  }

  async prompts(): Promise<Json[]> {
    return (await this.#read("/prompts")).prompts;
  }

  async executing(): Promise<boolean> {
    return (await this.#read("/executing")).executing;
  }

  answer(promptId: string, body: object): Promise<JsonResponse> {
    return this.post(`/prompts/${encodeURIComponent(promptId)}`, body);
  }

  #post(path: string, body: unknown, headers?: Fields): Promise<Response> {
    return this.fetch(path, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
    });
  }

  async #read(path: string): Promise<Json> {
    const response = await this.fetch(path);
    if (response.status !== 200) throw await unexpected(response);
    return response.json();
  }
}

async function readJson(response: Response): Promise<JsonResponse> {
  const { status, headers } = response;
  if (status === 204) return { status, headers, body: undefined };
  if (!headers.get("content-type")?.includes("json")) throw await unexpected(response);
  return { status, headers, body: await response.json() };
}

async function readEvents(response: Response): Promise<EventStream> {
  const streams = response.headers.get("content-type")?.startsWith("text/event-stream");
  if (response.status === 204 || (response.status === 200 && streams)) {
    return new EventStream(response);
  }
  throw await unexpected(response);
}

async function unexpected(response: Response): Promise<Error> {
  return new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
}
