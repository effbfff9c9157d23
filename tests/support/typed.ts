// `stayline/client`, for the people of the test fixture.

import assert from "node:assert/strict";
import { type Client, type ClientOptions, createClient, type SessionEvent } from "stayline/client";
import type { Person } from "./person.ts";

export const clientOf = ({ url, access }: Person, options?: Partial<ClientOptions>): Client =>
  createClient({
    url,
    token: access.token,
    ...options,
    retry: { attempts: 200, minMs: 5, maxMs: 100, ...options?.retry },
  });

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Reads up to the next event of this name, and leaves the stream open. */
export async function reach<Name extends SessionEvent["event"]>(
  events: AsyncIterator<SessionEvent>,
  name: Name,
): Promise<Extract<SessionEvent, { event: Name }>> {
  for (;;) {
    const { value } = await events.next();
    assert(value, `the events ended before ${name}`);
    if (value.event === name) return value;
  }
}
