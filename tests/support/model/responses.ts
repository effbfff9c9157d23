// OpenAI's Responses, as a model that always reasons, for an account that stores nothing.

import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { chat } from "./chat.ts";
import type { Completion, Format, Wire, Writer } from "./completion.ts";
import { contentOf, filePart, only, openAiImage, PDF } from "./media.ts";
import { type ChatMessage, demand, type Part, seal } from "./rules.ts";

const INCOMPLETE: Record<string, string> = {
  length: "max_output_tokens",
  content_filter: "content_filter",
};

export const responses: Format = {
  path: /\/v1\/responses(\?|$)/,
  read(wire, headers) {
    const messages: ChatMessage[] = [];
    if (wire.instructions) messages.push({ role: "system", content: wire.instructions });
    for (const [at, item] of wire.input.entries()) {
      demand(!item.id, `Item with id '${item.id}' not found. Items are not persisted.`);
      demand((item.call_id ?? "").length <= 64, "call_id is longer than 64 characters");
      if (item.type === "reasoning") checkReasoning(item, wire.input.slice(at + 1), wire, headers);
      else add(messages, item);
    }
    const tools = wire.tools?.map(({ type, ...tool }: Wire) => ({ type, function: tool }));
    return { ...wire, messages, tools };
  },
  refusal: chat.refusal,
  writer,
};

const encrypt = (nonce: string, { model }: Wire, { authorization }: IncomingHttpHeaders) =>
  `${nonce}.${seal(nonce, model, authorization)}`;

function checkReasoning(item: Wire, later: Wire[], wire: Wire, headers: IncomingHttpHeaders): void {
  demand(Array.isArray(item.summary), "Missing required parameter: summary");
  const [nonce] = String(item.encrypted_content).split(".");
  demand(
    item.encrypted_content === encrypt(nonce, wire, headers),
    "The encrypted content could not be verified.",
  );
  const next = later.find(({ type }) => type !== "reasoning");
  demand(
    next?.type === "function_call" || next?.role === "assistant",
    "Item of type 'reasoning' was provided without its required following item.",
  );
}

function add(messages: ChatMessage[], { type, role, content, call_id: id, ...item }: Wire): void {
  const last = messages.at(-1);
  if (type === "function_call_output") {
    messages.push({ role: "tool", tool_call_id: id, content: read(item.output, true) });
  } else if (type === "function_call") {
    if (last?.role !== "assistant") messages.push({ role: "assistant", content: null });
    const message = messages[messages.length - 1];
    const call = { id, type: "function", function: { name: item.name, arguments: item.arguments } };
    message.tool_calls = [...(message.tool_calls ?? []), call];
  } else {
    demand(content?.length, `empty ${role} message`);
    demand(
      typeof content === "string" || role === "user",
      `a ${role} message takes no input parts`,
    );
    if (!last || last.role !== role) messages.push({ role, content: read(content) });
    else {
      const parts = [last.content ?? "", read(content)].flatMap((it) =>
        typeof it === "string" ? [{ type: "text", text: it }] : it,
      );
      last.content = contentOf(parts, role === "user" ? "\n\n" : "");
    }
  }
}

function read(content: Wire, isOutput = false): string | Part[] {
  if (!Array.isArray(content)) return content;
  const parts = content.map(({ type, prompt_cache_breakpoint: _, ...part }): Part => {
    if (type === "input_image") {
      only(part, "image_url", "detail");
      demand(isOutput || part.detail, "Missing required parameter: the image's detail");
      return openAiImage(part.image_url, part.detail);
    }
    if (type === "input_file") {
      only(part, "filename", "file_data", "detail");
      demand(part.filename, "Missing required parameter: the file's filename");
      return filePart(part.file_data, part.filename, [PDF, "text/plain"])[0];
    }
    demand(type === "input_text" && typeof part.text === "string", `Invalid value: '${type}'`);
    only(part, "text");
    return { type: "text", text: part.text };
  });
  return contentOf(parts, "\n\n");
}

function writer(completion: Completion, wire: Wire, headers: IncomingHttpHeaders): Writer {
  const output: Wire[] = [];
  let [sequence, open] = [0, undefined as Wire];

  const send = (type: string, fields: object) =>
    completion.event({ type: `response.${type}`, sequence_number: sequence++, ...fields });
  const about = (type: string, fields: object) =>
    send(type, { item_id: open.id, output_index: output.length - 1, ...fields });
  const response = (status: string, fields?: object) => {
    const { model, instructions, tools } = wire;
    const fixed = { id: "resp_1", object: "response", created_at: 1, model, instructions, tools };
    return { response: { ...fixed, status, output, ...fields } };
  };
  function close() {
    if (!open) return;
    const part = open.content?.[0];
    if (part) {
      about("output_text.done", { content_index: 0, text: part.text, logprobs: [] });
      about("content_part.done", { content_index: 0, part });
    }
    if (open.type === "reasoning") open.encrypted_content = encrypt(randomUUID(), wire, headers);
    else open.status = "completed";
    send("output_item.done", { output_index: output.length - 1, item: open });
    open = undefined;
  }
  function start(item: object) {
    close();
    open = { id: `item_${randomUUID()}`, ...item };
    send("output_item.added", { output_index: output.push(open) - 1, item: open });
  }
  const reason = () => start({ type: "reasoning", summary: [], encrypted_content: "partial" });
  function think(delta: string) {
    if (open?.type !== "reasoning") reason();
    if (open.summary.length === 0) {
      open.summary.push({ type: "summary_text", text: "" });
      about("reasoning_summary_part.added", { summary_index: 0, part: open.summary[0] });
    }
    open.summary[0].text += delta;
    about("reasoning_summary_text.delta", { summary_index: 0, delta });
  }
  function say(delta: string) {
    if (open?.type !== "message") {
      start({ type: "message", role: "assistant", phase: "commentary", content: [] });
      open.content.push({ type: "output_text", text: "", annotations: [] });
      about("content_part.added", { content_index: 0, part: open.content[0] });
    }
    open.content[0].text += delta;
    about("output_text.delta", { content_index: 0, delta, logprobs: [], obfuscation: "x7Tq2" });
  }
  return {
    begin() {
      send("created", response("in_progress"));
      reason();
    },
    delta({ content, reasoning, reasoning_content: thought = reasoning, tool_calls = [] }) {
      if (thought !== undefined) think(thought);
      if (content !== undefined) say(content);
      for (const { id, function: call } of tool_calls) {
        if (id) start({ type: "function_call", call_id: id, name: call.name, arguments: "" });
        open.arguments += call.arguments;
        about("function_call_arguments.delta", { delta: call.arguments });
      }
    },
    end() {
      close();
      const { prompt_tokens: input_tokens, completion_tokens: output_tokens } =
        completion.usage ?? {};
      const usage = completion.usage && { input_tokens, output_tokens };
      const reason = INCOMPLETE[completion.finishReason];
      const status = reason ? "incomplete" : "completed";
      send(status, response(status, { usage, incomplete_details: reason ? { reason } : null }));
    },
  };
}
