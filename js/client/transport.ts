import { assert } from "../shared/assert.ts";
import { stringify } from "../shared/json.ts";
import { Backoff } from "./backoff.ts";
import { readBlob, readJson } from "./body.ts";
import { disconnected, isTransient, isTurnedAway, refusal, unexpected } from "./failure.ts";
import type { CallOptions, ClientOptions, HistoryOptions, RetryOptions } from "./options.ts";
import { fetchWithProgress, type ProgressInit } from "./progress.ts";

const RETRY: RetryOptions = { attempts: 10, minMs: 250, maxMs: 10_000, silenceMs: 45_000 };

/** `fetch` does not show a body's progress, so each part of this size gets `silenceMs` to go. */
const UNSEEN_BYTES = 256 * 1024;

export interface Route {
  method?: "POST" | "DELETE";
  path: string[];
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  /** A `Blob` is sent as it is, and anything else as JSON. */
  body?: object;
  /** Called as the body goes, where that can be seen. */
  onSent?(bytes: number): void;
  /** The request is not idempotent, so it is not timed out, or retried if it may have run. */
  once?: true;
}

/** Requests to one agent, with its credentials. */
export class Transport {
  readonly retry: RetryOptions;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.retry = { ...RETRY, ...options.retry };
    this.#options = options;
  }

  get<T>(path: string[], options?: CallOptions, query?: Route["query"]): Promise<T> {
    return this.json({ path, query }, options);
  }

  /** For a request that is safe to repeat. */
  post<T>(path: string[], options?: CallOptions, body?: object): Promise<T> {
    return this.json({ method: "POST", path, body }, options);
  }

  history<T>(path: string[], options: HistoryOptions = {}): Promise<T> {
    return this.get(path, options, { limit: options.limit, before: options.before });
  }

  json<T>(route: Route, options: CallOptions = {}): Promise<T> {
    return this.request(route, options, async (response) => {
      try {
        return await readJson<T>(response, this.retry.silenceMs);
      } catch (error) {
        throw error instanceof SyntaxError ? unexpected(response) : disconnected(error);
      }
    });
  }

  blob(route: Route, options: CallOptions): Promise<Blob> {
    return this.request(route, options, (response) =>
      readBlob(response, this.retry.silenceMs).catch((error) =>
        Promise.reject(disconnected(error)),
      ),
    );
  }

  /** Sends a request and reads its answer, again after a transient failure if that is safe. */
  async request<T>(
    route: Route,
    options: CallOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const backoff = new Backoff(this.retry, options);
    for (;;) {
      try {
        const response = await this.send(route, options.signal);
        backoff.connected();
        return await read(response);
      } catch (error) {
        await backoff.after(error, route.once ? isTurnedAway : isTransient);
      }
    }
  }

  /** One try. It throws unless the status is a success. */
  async send(route: Route, signal?: AbortSignal): Promise<Response> {
    const { fetch = fetchWithProgress, credentials } = this.#options;
    const { method = "GET", once, onSent } = route;
    const [url, headers] = [this.url(route), await this.#headers(route)];
    const body = route.body instanceof Blob ? route.body : route.body && stringify(route.body);
    const silence = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isWaiting = !once;
    const allow = (silences: number): void => {
      clearTimeout(timer);
      // A timer set for longer than this fires at once.
      const ms = Math.min(silences * this.retry.silenceMs, 2 ** 31 - 1);
      if (isWaiting) timer = setTimeout(() => silence.abort(), ms);
    };
    const init: ProgressInit = {
      method,
      headers,
      body,
      signal: either(silence.signal, signal),
      ...(credentials && { credentials }),
      ...(onSent && {
        onUploadProgress(bytes) {
          allow(1);
          onSent(bytes);
        },
      }),
    };
    allow(1 + (body instanceof Blob ? body.size : (body?.length ?? 0)) / UNSEEN_BYTES);
    let response: Response;
    try {
      response = await fetch(url, init);
    } catch (error) {
      if (body instanceof Blob) await assertReadable(body);
      throw disconnected(error);
    } finally {
      isWaiting = false;
      clearTimeout(timer);
    }
    if (!response.ok) throw await refusal(response, this.retry.silenceMs);
    return response;
  }

  url({ path, query = {} }: Route): string {
    // A URL drops these segments however they are encoded, and would reach another route.
    const isKept = (segment: string): boolean => !["", ".", ".."].includes(segment);
    assert(path.every(isKept), 'A name or id cannot be empty, "." or ".."');
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([name, value]) => [name, `${value}`])).toString();
    const base = `${this.#options.url}`.replace(/\/$/, "");
    return [base, ...path.map(encodeURIComponent)].join("/") + (search && `?${search}`);
  }

  async #headers(route: Route): Promise<Headers> {
    const { token, headers: common } = this.#options;
    const headers = new Headers({ ...common, ...route.headers });
    const bearer = typeof token === "function" ? await token() : token;
    if (bearer) headers.set("authorization", `Bearer ${bearer}`);
    // Not a file's own type, which a body parser in front of the agent might act on.
    const type = route.body instanceof Blob ? "application/octet-stream" : "application/json";
    if (route.body) headers.set("content-type", type);
    return headers;
  }
}

export function either(own: AbortSignal, given?: AbortSignal): AbortSignal {
  return given ? AbortSignal.any([own, given]) : own;
}

/** The header of an idempotency key. A page that is served over plain HTTP has no `randomUUID`. */
export function keyed(
  key: string = crypto.getRandomValues(new Uint32Array(4)).join("-"),
): Record<string, string> {
  return { "idempotency-key": key };
}

/** A folder, or a file that changed on disk, fails as a lost connection does, but for good. */
async function assertReadable(blob: Blob): Promise<void> {
  try {
    const reader = blob.stream().getReader();
    await reader.read();
    await reader.cancel();
  } catch (cause) {
    throw new Error("the file cannot be read: it has changed, or is a folder", { cause });
  }
}
