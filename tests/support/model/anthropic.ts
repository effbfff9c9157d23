// Anthropic's Messages, as a model that always thinks and binds its thinking to what came before.

import type { IncomingHttpHeaders } from "node:http";
import type { Completion, Format, Wire, Writer } from "./completion.ts";
import { contentOf, filePart, imagePart, mediaOf, only, textFilePart } from "./media.ts";
import { type ChatMessage, demand, type Part, seal } from "./rules.ts";

const INVALID = "Invalid `signature` in `thinking` block";

const STOP_REASONS: Record<string, string> = {
  stop: "end_turn",
  tool_calls: "tool_use",
  length: "max_tokens",
  content_filter: "refusal",
};

export const anthropic: Format = {
  path: /\/v1\/messages(\?|$)/,
  read(wire, headers) {
    demand(headers["anthropic-version"] === "2023-06-01", "anthropic-version is required");
    demand(Number.isInteger(wire.max_tokens), "max_tokens: Field required");
    demand(wire.messages.at(0)?.role === "user", "the first message must be the user's");
    demand(wire.messages.at(-1)?.role === "user", "this model does not support prefill");
    const marks = JSON.stringify(wire).match(/"cache_control":/g) ?? [];
    demand(marks.length <= 4, "at most 4 blocks may have cache_control");
    wire.messages.forEach(checkBlocks);
    checkThinking(wire, headers);
    const system = wire.system ? [{ role: "system", content: textIn(wire.system) }] : [];
    const messages = [...system, ...wire.messages.flatMap(asChat)];
    checkMedia(messages);
    return {
      ...wire,
      messages,
      tools: wire.tools?.map(({ name, description, input_schema }: Wire) => ({
        type: "function",
        function: { name, description, parameters: input_schema },
      })),
    };
  },
  refusal: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),
  writer,
};

const isThinking = ({ type }: Wire) => type === "thinking" || type === "redacted_thinking";
const ofType = (blocks: Wire[], wanted: string) => blocks.filter(({ type }) => type === wanted);

const textIn = (blocks: Wire[], between = "") =>
  ofType(blocks, "text")
    .map(({ text }) => text)
    .join(between);

function checkBlocks({ role, content }: Wire, at: number, messages: Wire[]): void {
  demand(role === "user" || role === "assistant", `unknown role ${role}`);
  demand(content.length > 0, "all messages must have non-empty content");
  demand(!isThinking(content.at(-1)), "the final block of a message cannot be `thinking`");
  for (const { type, text, id, input } of content) {
    if (type === "text") demand(text.trim(), "text blocks must contain non-whitespace text");
    demand(role === "user" || !/^(image|document)$/.test(type), `an assistant has no ${type}`);
    if (type !== "tool_use") continue;
    demand(/^[\w-]+$/.test(id), `tool_use.id ${id} should match ^[a-zA-Z0-9_-]+$`);
    demand(input?.constructor === Object, "tool_use.input should be a dictionary");
  }
  const calls = ofType(content, "tool_use").length;
  const answers = ofType(messages[at + 1]?.content.slice(0, calls) ?? [], "tool_result");
  demand(answers.length === calls, "no result for tool call at the start of the next message");
}

/** All that a block in the message at `end` is bound to. Earlier thinking and caching are not. */
function prefix({ system, tools, messages }: Wire, end: number): string {
  const before = messages
    .slice(0, end)
    .map(({ role, content }: Wire) => [role, content.filter((it: Wire) => !isThinking(it))]);
  const text = JSON.stringify([system, tools, before], (key, value) =>
    key === "cache_control" ? undefined : value,
  );
  return seal(text);
}

/** A signature covers its text and the account, its prefix, and the signature before it. */
function sign(headers: IncomingHttpHeaders, text: string, prefix: string, previous = ""): string {
  return [seal(headers["x-api-key"], text), prefix, seal(previous)].join(".");
}

/** Blocks may be left out from the start, but not from between others. */
function checkThinking(wire: Wire, headers: IncomingHttpHeaders): void {
  let previous: string | undefined;
  for (const [at, { content }] of wire.messages.entries()) {
    for (const { thinking = "", data, signature = data } of content.filter(isThinking)) {
      const given = String(signature).split(".");
      const [text, bound, chained] = sign(headers, thinking, prefix(wire, at), previous).split(".");
      demand(given[0] === text, INVALID);
      demand(
        given[1] === bound && (previous === undefined || given[2] === chained),
        `${INVALID}. The block is bound to a different conversation.`,
      );
      previous = signature;
    }
  }
}

/** The limits on a whole request, for a model with a window of 200,000 tokens. */
function checkMedia(messages: ChatMessage[]): void {
  const all = mediaOf(...messages);
  const images = all.filter(({ mediaType }) => mediaType.startsWith("image/"));
  const pages = all.filter(({ mediaType }) => mediaType === "application/pdf");
  const most = images.length > 20 ? 2000 : 8000;
  demand(images.length <= 100, "too many images: at most 100 are allowed");
  for (const { width = 0, height = 0, data } of images) {
    demand(Math.max(width, height) <= most, `image dimensions exceed ${most} pixels`);
    demand(data.length <= 7_500_000, "image exceeds 10 MB maximum");
  }
  demand(
    pages.reduce((sum, { pages = 1 }) => sum + pages, 0) <= 100,
    "A maximum of 100 PDF pages may be provided.",
  );
  demand(
    all.reduce((sum, { data }) => sum + data.length, 0) <= 24_000_000,
    "Request exceeds the maximum size of 32 MB",
  );
}

function read(blocks: Wire[]): string | Part[] {
  const parts = blocks.map(({ type, cache_control: _, ...block }): Part => {
    if (type === "text") {
      demand(block.text.trim(), "text blocks must contain non-whitespace text");
      return { type, text: block.text };
    }
    demand(type === "image" || type === "document", `Input tag '${type}' is not expected`);
    only(block, "source", ...(type === "document" ? ["title", "context", "citations"] : []));
    only(block.source, "type", "media_type", "data");
    const { type: kind, media_type, data } = block.source;
    if (type === "document" && kind === "text") {
      demand(media_type === "text/plain", "a document's text source must be text/plain");
      return textFilePart(data, block.title);
    }
    demand(kind === "base64", `the ${type}'s source must be base64`);
    const url = `data:${media_type};base64,${data}`;
    return (type === "image" ? imagePart(url) : filePart(url, block.title))[0];
  });
  return contentOf(parts, "\n\n");
}

function asChat({ role, content }: Wire): ChatMessage[] {
  if (role === "user") {
    const said = read(content.filter(({ type }: Wire) => type !== "tool_result"));
    const results = ofType(content, "tool_result").map((block) => ({
      role: "tool",
      tool_call_id: block.tool_use_id,
      content: Array.isArray(block.content) ? read(block.content) : block.content,
    }));
    return said ? [...results, { role, content: said }] : results;
  }
  const tool_calls = ofType(content, "tool_use").map(({ id, name, input }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return [{ role, content: textIn(content) || null, ...(tool_calls.length > 0 && { tool_calls }) }];
}

function writer(completion: Completion, wire: Wire, headers: IncomingHttpHeaders): Writer {
  const bound = prefix(wire, wire.messages.length);
  const latest = wire.messages.flatMap(({ content }: Wire) => content).findLast(isThinking);
  let previous: string | undefined = latest?.signature ?? latest?.data;
  let [index, open, thinking] = [-1, "", ""];

  const send = (type: string, fields?: object) => completion.event({ type, ...fields });
  const add = (delta: object) => send("content_block_delta", { index, delta });
  const signed = (text: string) => {
    previous = sign(headers, text, bound, previous);
    return previous;
  };
  function close() {
    if (open === "thinking") add({ type: "signature_delta", signature: signed(thinking) });
    if (open) send("content_block_stop", { index });
    [open, thinking] = ["", ""];
  }
  function start(content_block: { type: string; [field: string]: unknown }) {
    close();
    open = content_block.type;
    send("content_block_start", { index: ++index, content_block });
  }
  const think = () => start({ type: "thinking", thinking: "", signature: "" });
  const input = () => {
    const tokens = completion.usage?.prompt_tokens ?? 0;
    const third = Math.floor(tokens / 3);
    return {
      input_tokens: tokens - 2 * third,
      cache_creation_input_tokens: third,
      cache_read_input_tokens: third,
    };
  };
  return {
    begin() {
      const [usage, { model }] = [{ ...input(), output_tokens: 1 }, wire];
      const message = { id: "msg_1", type: "message", role: "assistant", model, content: [] };
      send("message_start", { message: { ...message, stop_reason: null, usage } });
      send("ping");
      think();
    },
    delta({ content, reasoning, reasoning_content: thought = reasoning, tool_calls = [] }) {
      if (thought === REDACTED) {
        close();
        start({ type: "redacted_thinking", data: signed("") });
      } else if (thought !== undefined) {
        if (open !== "thinking") think();
        thinking += thought;
        add({ type: "thinking_delta", thinking: thought });
      }
      if (content !== undefined) {
        if (open !== "text") start({ type: "text", text: "" });
        add({ type: "text_delta", text: content });
      }
      for (const { id, function: call } of tool_calls) {
        if (id) start({ type: "tool_use", id, name: call.name, input: {} });
        add({ type: "input_json_delta", partial_json: call.arguments });
      }
    },
    end() {
      close();
      const { finishReason, usage } = completion;
      send("message_delta", {
        delta: { stop_reason: STOP_REASONS[finishReason] ?? finishReason, stop_sequence: null },
        usage: { ...input(), output_tokens: usage?.completion_tokens ?? 0 },
      });
      send("message_stop");
    },
  };
}

/** A piece of reasoning that comes as a `redacted_thinking` block. */
export const REDACTED = "[redacted]";
