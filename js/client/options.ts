import type { Awaitable } from "../shared/context.ts";
import type { StaylineError } from "../shared/error.ts";
import type { ProgressInit } from "./progress.ts";

export interface ClientOptions {
  /** The agent's URL, with its `basePath`. In a browser it may be relative. */
  url: string | URL;
  /** A bearer token. A function is asked before each request, so it can renew one. */
  token?: string | (() => Awaitable<string | undefined>);
  /** `"include"` sends a browser's cookies to an agent on another origin. */
  credentials?: "omit" | "same-origin" | "include";
  headers?: Record<string, string>;
  /** Replaces the global `fetch`, as with a service binding's. See `fetchWithProgress`. */
  fetch?: (url: string, init: ProgressInit) => Promise<Response>;
  retry?: Partial<RetryOptions>;
}

export interface RetryOptions {
  /** Failures in a row before giving up. 10; `Infinity` never does. */
  attempts: number;
  /** The first wait of the exponential backoff. 250 ms. */
  minMs: number;
  /** The longest wait. 10 s. */
  maxMs: number;
  /** How long a connection may carry nothing. 45 s, which is three heartbeats. */
  silenceMs: number;
}

export type Connection =
  | { state: "reconnecting"; attempt: number; delayMs: number; error: StaylineError }
  | { state: "connected" };

export interface CallOptions {
  /** Stops the call, which then throws the signal's reason. The agent's work goes on. */
  signal?: AbortSignal;
  /** Called before each retry's wait, and once the connection is back. */
  onConnection?(connection: Connection): void;
}

/** The newest `limit` messages before the message `before`. */
export interface HistoryOptions extends CallOptions {
  limit?: number;
  before?: string;
}
