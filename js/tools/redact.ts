// Applies the agent's `redact`. `src/service/redaction.rs` finds what people wrote, and this file what
// tools return.

import { assert } from "../shared/assert.ts";
import type { Awaitable } from "../shared/context.ts";
import { NeedsInput } from "./ask.ts";
import { isFile } from "./files.ts";
import { Content, type ContentPart, HandOff, NeedsTask, Pending, render } from "./results.ts";

export type Redact = (text: string) => Promise<string>;

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** JSON is redacted a string or a number at a time, so it stays JSON and no escape hides a match. */
export function redactor(given: (text: string) => Awaitable<string>): Redact {
  const plain: Redact = async (text) => {
    const kept = await given(text);
    assert(typeof kept === "string", "redact must give a string");
    return kept;
  };
  return async (text) => {
    if (!isJson(text)) return plain(text);
    const kept = new Map<string, string>();
    for (const [token] of text.matchAll(JSON_TOKEN)) {
      if (kept.has(token)) continue;
      const value: string = token.startsWith('"') ? JSON.parse(token) : token;
      const redacted = await plain(value);
      kept.set(token, redacted === value ? token : JSON.stringify(redacted));
    }
    return text.replace(JSON_TOKEN, (token) => kept.get(token) ?? "");
  };
}

function isJson(text: string): boolean {
  try {
    return /^\s*["[{]/.test(text) && JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

export async function redactResult(result: unknown, redact: Redact): Promise<unknown> {
  const fields = async <T extends object>(it: T, ...names: string[]): Promise<T> => {
    const copy = { ...it } as Record<string, unknown>;
    for (const name of names) if (copy[name]) copy[name] = await redact(render(copy[name]));
    return copy as T;
  };
  const block = async (it: ContentPart): Promise<ContentPart> => {
    if (typeof it === "string") return redact(it);
    if (isFile(it) || !it) return it;
    if (it.type === "resource") return { ...it, resource: await fields(it.resource, "text") };
    return fields(it, "text");
  };
  if (result instanceof Content) return new Content(await Promise.all(result.blocks.map(block)));
  if (result instanceof HandOff) return new HandOff(await fields(result.request, "summary"));
  if (result instanceof NeedsInput) {
    const asks = { ...result.asks };
    for (const [key, ask] of Object.entries(asks))
      asks[key] = await fields(ask, "title", "description");
    return new NeedsInput(asks, result.state);
  }
  const hasNoWords = isFile(result) || result instanceof Pending || result instanceof NeedsTask;
  return hasNoWords || typeof result === "symbol" ? result : redact(render(result));
}
