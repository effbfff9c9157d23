// One stream of events, over as many connections as it takes.

import { Backoff, sleep } from "./backoff.ts";
import { isTransient } from "./failure.ts";
import type { CallOptions } from "./options.ts";
import { readEvents } from "./sse.ts";
import { either, type Route, type Transport } from "./transport.ts";

const HOUR = 3_600_000;

export interface Source<Frame, Event> {
  /** Asked before each connection. */
  route(): Route;
  /** Moves the route past a frame, and gives its event. */
  take(frame: Frame): Event;
  /** Gives true for a comment that it knows. Any other is a heartbeat. */
  takeComment?(text: string): boolean;
  /** Asked after a connection that left its route as it was. */
  isOver?(): boolean;
  /** The stream may wait for long, so a hidden tab closes it: a browser has few connections. */
  waits?: boolean;
  /** The pause after such a connection, if the stream is not over. */
  restMs?: number;
}

/** The part of a `document` that we use, where there is one. */
type Tab = EventTarget & { hidden: boolean };

/** Reads until the server has no more. `opened` is the first connection, if one is open. */
export async function* stream<Frame extends { data: unknown }, Event>(
  transport: Transport,
  source: Source<Frame, Event>,
  options: CallOptions,
  opened?: Response,
): AsyncGenerator<Event, void> {
  const { signal } = options;
  const tab = source.waits ? (globalThis as { document?: Tab }).document : undefined;
  const backoff = new Backoff(transport.retry, options);
  for (let response = opened; ; response = undefined) {
    const [route, toggled] = [source.route(), new AbortController()];
    const [toggle, stop] = [(): void => toggled.abort(), either(toggled.signal, signal)];
    tab?.addEventListener("visibilitychange", toggle);
    try {
      // Showing the tab ends this sleep, as hiding it ends a connection.
      while (tab?.hidden) await sleep(HOUR, stop);
      response ??= await transport.send(route, stop);
      backoff.connected();
      if (response.status === 204) return;
      const frames = readEvents<Frame>(response, transport.retry.silenceMs, (text) => {
        if (!source.takeComment?.(text)) backoff.progressed();
      });
      for await (const frame of frames) {
        signal?.throwIfAborted();
        const event = source.take(frame);
        backoff.progressed();
        yield event;
      }
      backoff.progressed();
      if (transport.url(source.route()) !== transport.url(route)) continue;
      if (source.isOver?.()) return;
      // A proxy that closes each stream at once must not make this spin.
      await sleep(source.restMs ?? transport.retry.minMs, signal);
    } catch (error) {
      if (toggled.signal.aborted && !signal?.aborted) continue;
      await backoff.after(error, (failure) => isTransient(failure) || failure.status === 429);
    } finally {
      tab?.removeEventListener("visibilitychange", toggle);
    }
  }
}
