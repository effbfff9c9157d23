// OpenAI's chat completions.

import type { Completion, Format, Wire, Writer } from "./completion.ts";
import { filePart, only, openAiImage } from "./media.ts";
import { demand } from "./rules.ts";

export const chat: Format = {
  path: /\/v1\/chat\/completions(\?|$)/,
  read(wire) {
    for (const { role, content, tool_call_id: id = "" } of wire.messages ?? []) {
      demand(id.length <= 40, `the tool call id ${id} is longer than 40 characters`);
      if (Array.isArray(content)) for (const part of content) checkPart(role, part);
    }
    return wire;
  },
  refusal: (message) => ({ error: { message, type: "invalid_request_error" } }),
  writer: (completion, wire) => chunks(completion, wire.stream_options?.include_usage),
};

export function checkPart(role: string, part: Wire): void {
  const { type, text, image_url: image, file } = part;
  demand(type === "text" || role === "user", `${type} is only allowed in a message of role 'user'`);
  only(
    part,
    "type",
    type,
    "prompt_cache_breakpoint",
    ...(type === "text" ? ["cache_control"] : []),
  );
  if (type === "image_url") {
    only(image, "url", "detail");
    openAiImage(image.url, image.detail);
  } else if (type === "file") {
    only(file, "filename", "file_data");
    demand(file.filename, "Missing required parameter: file.filename");
    filePart(file.file_data);
  } else demand(type === "text" && typeof text === "string", `Invalid content part: ${type}`);
}

export function chunks(completion: Completion, withUsage: boolean): Writer {
  const chunk = (fields: object) =>
    completion.event({
      id: "chatcmpl-scripted",
      object: "chat.completion.chunk",
      created: Math.floor(Date.now() / 1000),
      model: completion.request.model,
      ...fields,
    });
  const choice = (delta: object, finish_reason: string | null = null) =>
    chunk({ choices: [{ index: 0, delta, finish_reason }] });
  return {
    interleaves: true,
    begin: () => choice({ role: "assistant", content: "" }),
    delta: choice,
    end() {
      const { finishReason, usage } = completion;
      choice({}, finishReason);
      if (usage && withUsage) {
        const total_tokens = usage.prompt_tokens + usage.completion_tokens;
        chunk({ choices: [], usage: { ...usage, total_tokens } });
      }
      completion.write("data: [DONE]\n\n");
    },
  };
}
