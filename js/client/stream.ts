// One stream of events, over as many connections as it takes.

import { Backoff, sleep } from "./backoff.ts";
import { isTransient } from "./failure.ts";
import type { CallOptions } from "./options.ts";
import { either, type Route, type Transport } from "./transport.ts";

export interface Source<Event> {
  /** Asked before each connection. */
  route(): Route;
  /** One connection's events. It gives true if the stream is over. */
  read(response: Response, backoff: Backoff): AsyncGenerator<Event, boolean>;
  /** The stream may wait for long, so a hidden tab closes it: a browser has few connections. */
  waits?: boolean;
  /** The pause after a connection that left its route as it was. */
  restMs?: number;
}

/** The part of a `document` that we use, where there is one. */
type Tab = EventTarget & { hidden: boolean };

/** Reads until the server has no more. `opened` is the first connection, if one is open. */
export async function* stream<Event>(
  transport: Transport,
  source: Source<Event>,
  options: CallOptions,
  opened?: Response,
): AsyncGenerator<Event, void> {
  const { signal } = options;
  const tab = source.waits ? (globalThis as { document?: Tab }).document : undefined;
  const backoff = new Backoff(transport.retry, options);
  for (let response = opened; ; response = undefined) {
    while (tab?.hidden) await visibilityChange(tab, signal);
    const [route, hidden] = [source.route(), new AbortController()];
    const hide = (): void => hidden.abort();
    tab?.addEventListener("visibilitychange", hide);
    try {
      response ??= await transport.send(route, either(hidden.signal, signal));
      backoff.connected();
      if (response.status === 204 || (yield* source.read(response, backoff))) return;
      backoff.progressed();
      // A proxy that closes each stream at once must not make this spin.
      if (transport.url(source.route()) === transport.url(route)) {
        await sleep(source.restMs ?? transport.retry.minMs, signal);
      }
    } catch (error) {
      if (hidden.signal.aborted && !signal?.aborted) continue;
      await backoff.after(error, (failure) => isTransient(failure) || failure.status === 429);
    } finally {
      tab?.removeEventListener("visibilitychange", hide);
    }
  }
}

async function visibilityChange(tab: Tab, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const done = new AbortController();
  await new Promise((resolve) => {
    tab.addEventListener("visibilitychange", resolve, { signal: done.signal });
    signal?.addEventListener("abort", resolve, { signal: done.signal });
  });
  done.abort();
  signal?.throwIfAborted();
}
