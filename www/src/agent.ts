// The agent that this page belongs to, and every call to it.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import {
  type CallOptions,
  type Client,
  createClient,
  type Me,
  StaylineError,
} from "stayline/client";
import { fetchAs } from "./fetch-as.ts";
import { Store } from "./store.ts";

export interface Agent {
  /** With its `basePath`, and no slash at the end. */
  url: string;
  client: Client;
  me: Me;
}

export const AgentContext = createContext<Agent>(undefined as never);
export const useAgent = (): Agent => useContext(AgentContext);

/** How many calls are waiting to try again. */
export const reconnecting = new Store(0);

/** Whether the agent has refused the current credentials. */
export const refused = new Store(false);

export const NO_AGENT =
  "No agent answers here. If yours has a basePath, send it /.well-known/stayline too.";

export async function connect(token: string, options: CallOptions): Promise<Agent> {
  refused.set(false);
  if (/[^ -~]/.test(token)) {
    throw new Error("That token has a character that no header can carry. Copy it again.");
  }
  const url = location.origin + (await basePath(options.signal));
  const settings = { url, token, retry: { attempts: Infinity, maxMs: 3000 } };
  const me = await createClient(settings).me(options);
  // The site around the agent may have a `/me` of its own.
  if (typeof me?.isOperator !== "boolean") throw new Error(NO_AGENT);
  return { url, me, client: createClient({ ...settings, fetch: fetchAs(me, `${url}/me`) }) };
}

/**
 * The agent is one folder above the console. Workers serve it at `/console/` whatever the
 * `basePath`, so there we ask the agent. Only a path is accepted, to keep the token on this origin.
 */
async function basePath(signal?: AbortSignal): Promise<string> {
  const above = new URL("..", location.href).pathname.slice(0, -1);
  if (above) return above;
  const response = await fetch("/.well-known/stayline", { signal });
  const told: unknown = (await response.json().catch(() => null))?.basePath;
  return typeof told === "string" && told.startsWith("/") ? told : "";
}

/** Every call can be stopped, so that none outlives its sign-in. */
export type Options = CallOptions & { signal: AbortSignal };

/** Runs calls to the agent, and tells the whole page of a lost connection or a refused token. */
export async function call<T>(
  work: (options: Options) => Promise<T>,
  signal: AbortSignal,
): Promise<T> {
  let waiting = false;
  const wait = (now: boolean): void => {
    reconnecting.set(reconnecting.value + Number(now) - Number(waiting));
    waiting = now;
  };
  try {
    return await work({ signal, onConnection: ({ state }) => wait(state === "reconnecting") });
  } catch (error) {
    if (hasStatus(error, 401) && !signal.aborted) refused.set(true);
    throw error;
  } finally {
    wait(false);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof StaylineError && error.status === status;
}

/** Takes a 404 for an answer. */
export function orAbsent<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
}

/** A 429 or 5xx, which may clear up later but which the client has not retried. */
export function isTransient(error: unknown): boolean {
  return error instanceof StaylineError && (error.status === 429 || error.status >= 500);
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof StaylineError && error.code === code;
}
