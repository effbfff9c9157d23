// The steps that a scripted reply is made of.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Completion } from "./completion.ts";

export type Step = (completion: Completion) => unknown;

export interface Pace {
  /** The wait between pieces. Without it they all leave at once. */
  everyMs?: number;
}

export interface Call {
  name: string;
  /** A string is sent as it is, so it can be broken JSON. */
  args?: object | string;
  id?: string;
}

/** Splits text into words that add up to it again. */
export const words = (content: string): string[] => content.match(/\s*\S+|\s+$/g) ?? [];

/** Answer text: one chunk for each piece, or for each word of a string. */
export const text = (content: string | string[], pace?: Pace): Step =>
  pieces("content", content, pace);

export const reasoning = (
  content: string | string[],
  options?: Pace & { field?: "reasoning" | "reasoning_content" },
): Step => pieces(options?.field ?? "reasoning_content", content, options);

/** Parallel tool calls, with their arguments in short fragments that interleave where they may. */
export const toolCalls =
  (...calls: Call[]): Step =>
  (completion) => {
    const fragments = calls.map(
      ({ name, args = {}, id = `call_${randomUUID().slice(4)}` }, index) => {
        const json = typeof args === "string" ? args : JSON.stringify(args);
        return [
          { index, id, type: "function", function: { name, arguments: "" } },
          ...(json.match(/.{1,8}/gsu) ?? []).map((part) => ({
            index,
            function: { arguments: part },
          })),
        ];
      },
    );
    const rounds = fragments.flatMap((call) => [...call.entries()]);
    if (completion.writer.interleaves) rounds.sort(([a], [b]) => a - b);
    for (const [, fragment] of rounds) completion.delta({ tool_calls: [fragment] });
    completion.finishReason = "tool_calls";
  };

/** One chunk with exactly this delta, for a server's quirks. */
export const delta =
  (fields: object): Step =>
  (completion) =>
    completion.delta(fields);

/** Replaces the estimated token counts, or with `null` leaves them out. Put it after the text. */
export const usage =
  (tokens: { prompt: number; completion: number } | null): Step =>
  (completion) => {
    completion.usage = tokens && {
      prompt_tokens: tokens.prompt,
      completion_tokens: tokens.completion,
    };
  };

/** Replaces the finish reason. Put it after the tool calls. */
export const finish =
  (reason: string): Step =>
  (completion) => {
    completion.finishReason = reason;
  };

/** An HTTP error in place of a stream. A string `body` is sent as it is. */
export const httpError =
  (
    status: number,
    body: object | string = { error: { message: `scripted ${status}` } },
    headers: Record<string, string> = {},
  ): Step =>
  (completion) => {
    completion.verbatim = true;
    completion.response.writeHead(status, { "content-type": "application/json", ...headers });
    const text = typeof body === "string" ? body : JSON.stringify(body);
    completion.write(completion.writer.error?.(status, text) ?? text);
  };

/** Exact bytes, split at the given offsets or every `split` bytes. No ending is added after them. */
export function raw(
  content: string | Uint8Array,
  { split = [], everyMs = 2 }: Pace & { split?: number | number[] } = {},
): Step {
  const bytes = Buffer.from(content);
  const starts = Array.isArray(split)
    ? [0, ...split]
    : Array.from({ length: Math.ceil(bytes.length / split) }, (_, index) => index * split);
  return paced(starts, everyMs, (completion, start, index) => {
    completion.verbatim = true;
    completion.write(bytes.subarray(start, starts[index + 1]));
  });
}

/** Ends the body cleanly, but with no finish reason. */
export const truncate = (): Step => raw("");

/** Breaks the connection once what was written has left. */
export const cut = (): Step => async (completion) => {
  completion.cut = true;
  // Node holds this tick's writes back until the next one. Bun drops what it has yet to hand over.
  await sleep(process.env.STAYLINE_HOST === "bun" ? 50 : 0);
  completion.response.socket?.destroySoon();
  await hang()(completion);
};

export const pause =
  (ms: number): Step =>
  ({ closed }) =>
    sleep(ms, undefined, { signal: closed });

/** Says nothing more until the client gives up. As a first step it withholds the headers too. */
export const hang =
  (): Step =>
  ({ closed }) =>
    closed.aborted || once(closed, "abort");

/** A step that waits for `release()`. `reached` resolves when a reply arrives at it. */
export function hold(): Step & { reached: Promise<void>; release(): void } {
  const reached = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  const step: Step = (completion) => {
    reached.resolve();
    return Promise.race([released.promise, hang()(completion)]);
  };
  return Object.assign(step, { reached: reached.promise, release: () => released.resolve() });
}

function pieces(field: string, content: string | string[], pace: Pace = {}): Step {
  const all = typeof content === "string" ? words(content) : content;
  return paced(all, pace.everyMs, (completion, piece) => completion.delta({ [field]: piece }));
}

function paced<T>(
  items: T[],
  everyMs: number | undefined,
  send: (completion: Completion, item: T, index: number) => void,
): Step {
  return async (completion) => {
    for (const [index, item] of items.entries()) {
      if (everyMs && index > 0) await pause(everyMs)(completion);
      send(completion, item, index);
    }
  };
}
