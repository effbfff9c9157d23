// Compatibility with the AI SDK's tools: their extra fields, and their call options.

import { then } from "../ffi/dispatcher.ts";
import { assert } from "../shared/assert.ts";
import type { Awaitable, Json } from "../shared/context.ts";
import { isPlainObject } from "../shared/json.ts";
import { fileOf } from "./files.ts";
import { content, render } from "./results.ts";

type Text = { type: "text"; text: string };

/** A message in the AI SDK's form. */
export type ModelMessage =
  | { role: "user"; content: Text[] }
  | {
      role: "assistant";
      content: (Text | { type: "tool-call"; toolCallId: string; toolName: string; input: Json })[];
    }
  | {
      role: "tool";
      content: {
        type: "tool-result";
        toolCallId: string;
        toolName: string;
        output: { type: "text" | "error-text"; value: string };
      }[];
    };

/** The AI SDK's call options. Its `context` is ours. */
export interface CallOptions {
  /** The `actionId`, since a provider's own ids repeat. */
  toolCallId: string;
  /** What the model had been sent when it made this call. Read it before the call ends. */
  readonly messages: ModelMessage[];
  /** The same as `signal`. */
  abortSignal: AbortSignal;
  /** The same as `context`, under its name in `ai` 6. */
  experimental_context?: unknown;
}

/** What `toModelOutput` gives. */
export interface ModelOutput {
  type: string;
  value?: unknown;
  reason?: string | undefined;
}

export const AI_SDK_FIELDS = [
  "needsApproval",
  "contextSchema",
  "onInputAvailable",
  "toModelOutput",
  "strict",
  "inputExamples",
  "providerOptions",
  "type",
  "replay",
  // These may only be switched off.
  "deferLoading",
  "onInputStart",
  "onInputDelta",
  // These describe a tool, and change nothing in how the AI SDK runs it either.
  "title",
  "metadata",
  "_meta",
  "outputSchema",
];

const NO_STREAMING = "arguments are read only once they are whole; use onInputAvailable";

const REFUSED = {
  onInputStart: NO_STREAMING,
  onInputDelta: NO_STREAMING,
  deferLoading: "the model is always shown every tool",
};

/** Throws at a field of the AI SDK's that we cannot honour. */
export function refuseUnhonoured(tool: object): void {
  const { type = "function", replay, effect, approval, needsApproval } = Object(tool);
  assert(
    type === "function" || type === "dynamic",
    "a provider defines it, and only tools with their own schema and execute can be run and recorded",
  );
  for (const [field, why] of Object.entries(REFUSED)) {
    assert(!Object(tool)[field], `its ${field} cannot be honoured: ${why}`);
  }
  assert(replay !== "never" || effect !== "read", 'replay: "never" needs effect: "write"');
  assert(
    ["undefined", "boolean", "function"].includes(typeof needsApproval),
    "its needsApproval must be a boolean, or a function that gives one",
  );
  assert(
    approval === undefined || needsApproval === undefined,
    "it has both approval and needsApproval; set one to undefined",
  );
}

/** Who must agree, by what a `needsApproval` gave. A forgotten `return` must not mean no one. */
export function approverFor(needed: unknown): false | "caller" {
  assert(typeof needed === "boolean", "needsApproval must give true or false");
  return needed && "caller";
}

export const NOT_PLAIN =
  "This tool cannot run: its schema gives a value that is not JSON, such as a Date, which its needsApproval would misread.";

/** Whether a rule that is given `value` as stored JSON sees what it would under `streamText`. */
export function isPlain(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return (Array.isArray(value) || isPlainObject(value)) && Object.values(value).every(isPlain);
}

/** The result of an `execute`. Of a generator's values, that is the last. */
export function finalOf(returned: unknown): Awaitable<unknown> {
  return then(returned, (result) =>
    Symbol.asyncIterator in Object(result) ? last(result) : result,
  );
}

async function last(values: unknown): Promise<unknown> {
  let latest: unknown;
  for await (latest of values as AsyncIterable<unknown>);
  return latest;
}

/** Whether a `toModelOutput` says that the call did not succeed. */
export function isFailure({ type }: ModelOutput): boolean {
  return ["error-text", "error-json", "execution-denied"].includes(type);
}

/** The text of an MCP result that has `isError`, or the whole result if it is not all text. */
export function failureIn(output: unknown): unknown {
  const { content } = Object(output);
  const isText = Array.isArray(content) && content.every((it) => it?.type === "text");
  return isText && content.length > 0 ? resultOf({ type: "content", value: content }) : output;
}

/** The result that a `toModelOutput` stands for. */
export function resultOf({ type, value, reason }: ModelOutput): unknown {
  if (type !== "content") return type === "execution-denied" ? reason : value;
  const [texts, files]: [string[], File[]] = [[], []];
  for (const part of value as Record<string, unknown>[]) {
    // Specification 4 tags a file's data.
    const { data = part.data, url = part.url, text = part.text } = Object(part.data);
    const file = fileOf(/^data:/.test(url) ? `${url}` : data, part.filename as string | undefined);
    if (file) files.push(file);
    else texts.push(render(text ?? part));
  }
  return files.length > 0 ? content(texts.join("\n"), ...files) : texts.join("\n");
}
