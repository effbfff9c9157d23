// The service behind the Workers AI binding. A model named `…/chat` answers as chat completions do,
// and any other in the service's own form.

import { checkPart, chunks } from "./chat.ts";
import type { Completion, Format, Writer } from "./completion.ts";
import { demand } from "./rules.ts";

/** The binding throws an error's code and description, and drops its status. */
const CODES: Record<number, number> = { 400: 5006, 401: 10_000, 413: 3006, 429: 3040 };

export const workersAI: Format = {
  path: /\/run\?version=3$/,
  read({ inputs }, headers) {
    for (const { role, content } of inputs.messages ?? []) {
      if (typeof content === "string") continue;
      // Only a message with an image may be in parts, and none may have a document.
      const types = role === "user" && Array.isArray(content) ? content.map((it) => it.type) : [];
      const fits = types.includes("image_url") && !types.includes("file");
      demand(fits, "Type mismatch of '/messages/content'");
      for (const part of content) checkPart(role, part);
    }
    return { ...inputs, model: headers["cf-consn-model-id"] };
  },
  refusal: (description) => ({ name: "AiError", internalCode: 5006, description }),
  writer: (completion) =>
    completion.request.model.endsWith("/chat") ? chunks(completion, true) : own(completion),
};

function own(completion: Completion): Writer {
  const calls: { name?: string; text: string }[] = [];
  return {
    error(status, body) {
      const coded = { internalCode: CODES[status], description: `HTTP ${status} ${body}` };
      return status === 200 || body.includes("internalCode") ? body : JSON.stringify(coded);
    },
    begin() {},
    delta({ content, tool_calls = [], ...reasoning }) {
      for (const { id, function: call } of tool_calls) {
        if (id) calls.push({ name: call.name, text: "" });
        calls[calls.length - 1].text += call.arguments;
      }
      if (content !== undefined) {
        const response = /^[1-9]\d?$/.test(content) ? Number(content) : content;
        completion.event({ response, tool_calls: [], p: "abcdefgh" });
      } else if (tool_calls.length === 0) completion.event({ choices: [{ delta: reasoning }] });
    },
    end() {
      const tool_calls = calls.map(({ name, text }, index) => ({
        index,
        name,
        arguments: parsed(text),
      }));
      if (calls.length > 0) completion.event({ response: null, tool_calls });
      const { usage, finishReason } = completion;
      const unusual = !/^(stop|tool_calls)$/.test(finishReason);
      completion.event({ response: "", usage, ...(unusual && { finish_reason: finishReason }) });
      completion.write("data: [DONE]\n\n");
    },
  };
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
