// Each decoder beside its provider's official SDK. The SDK is given the very bytes that the agent
// read, and the agent's reading shows in what it sends back.

import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { createWorkersAI } from "workers-ai-provider";
import {
  type Chat,
  type Json,
  REDACTED,
  reasoning,
  type Step,
  startApp,
  text,
  toolCalls,
  usage,
} from "../support/app.ts";

const SEEDS = 12;
const PIECES = ["a", " b", '"', "\\", "\n", "é", "漢", "💸", "42", "data: ", "{}"];

const app = await startApp();

/** A reply that ends in tool calls, so that it is sent back within its turn. */
function sample(seed: number): Step[] {
  let state = seed + 1;
  const below = (limit: number) => {
    state = (state * 48_271) % 2_147_483_647;
    return (state >> 8) % limit;
  };
  const some = <T>(most: number, make: () => T) => Array.from({ length: 1 + below(most) }, make);
  const pieces = () => ["x", ...some(6, () => PIECES[below(PIECES.length)])];
  const kinds = [() => text(pieces()), () => reasoning(pieces()), () => reasoning([REDACTED])];
  return [
    ...some(5, () => kinds[below(kinds.length)]()),
    toolCalls(...some(3, () => ({ name: "look", args: { order: pieces().join("") } }))),
    usage({ prompt: 1 + below(900), completion: below(90) }),
  ];
}

interface Reading {
  reply: unknown;
  tokens: (number | undefined)[];
}

interface Pair {
  model(chat: Chat): object;
  /** The reply, in the request that follows it. */
  ours(wire: Json): unknown;
  theirs(answer: () => Response): Promise<Reading>;
}

const client = (answer: () => Response) => ({ apiKey: "unused", fetch: async () => answer() });

const workersAI = (suffix: string): Pair => ({
  model: ({ script }) => ({ provider: "workersAI", model: script.id + suffix }),
  ours({ inputs: { messages } }) {
    const { content, tool_calls } = messages[2];
    return [content, ...tool_calls.map(({ function: it }: Json) => [it.name, it.arguments])];
  },
  async theirs(answer) {
    const binding = { run: async () => answer().body };
    const model = createWorkersAI({ binding: binding as never })("any");
    const parts: Json[] = [];
    for await (const part of (await model.doStream({ prompt: [] })).stream) parts.push(part);
    const all = (type: string) => parts.filter((part) => part.type === type);
    const { inputTokens, outputTokens } = parts.at(-1).usage;
    // It ends a call when the next begins, so its deltas are what hold calls that take turns.
    const joined = (type: string, id?: string) =>
      all(type).reduce((sum, it) => (!id || it.id === id ? sum + it.delta : sum), "");
    const calls = all("tool-call").map((it) => [
      it.toolName,
      joined("tool-input-delta", it.toolCallId),
    ]);
    return {
      reply: [joined("text-delta"), ...calls],
      tokens: [inputTokens.total, outputTokens.total],
    };
  },
});

const PAIRS: Record<string, Pair> = {
  openai: {
    model: () => ({ provider: "openai" }),
    ours: ({ messages }) => [messages[2].content ?? "", messages[2].tool_calls],
    async theirs(answer) {
      const stream = new OpenAI(client(answer)).chat.completions.stream({
        model: "m",
        messages: [],
      });
      const { choices, usage } = await stream.finalChatCompletion();
      const { content, tool_calls } = choices[0].message;
      return {
        reply: [content, tool_calls],
        tokens: [usage?.prompt_tokens, usage?.completion_tokens],
      };
    },
  },
  anthropic: {
    model: () => ({ provider: "anthropic" }),
    ours: ({ messages }) => messages[1].content,
    async theirs(answer) {
      const request = { model: "m", max_tokens: 1, messages: [] };
      const stream = new Anthropic(client(answer)).messages.stream(request);
      const { content, usage } = await stream.finalMessage();
      const cached =
        Number(usage.cache_creation_input_tokens) + Number(usage.cache_read_input_tokens);
      return { reply: content, tokens: [usage.input_tokens + cached, usage.output_tokens] };
    },
  },
  openaiResponses: {
    model: () => ({ provider: "openaiResponses" }),
    ours: ({ input }) => input.slice(1).filter(({ type }: Json) => type !== "function_call_output"),
    async theirs(answer) {
      const stream = new OpenAI(client(answer)).responses.stream({ model: "m", input: "" });
      const { output, usage } = await stream.finalResponse();
      const reply = output.map(({ id, status, parsed_arguments, content, ...item }: Json) =>
        content ? { ...item, content: content[0].text } : item,
      );
      return { reply, tokens: [usage?.input_tokens, usage?.output_tokens] };
    },
  },
  "workersAI, in its own form,": workersAI(""),
  "workersAI, as chat completions,": workersAI("/chat"),
};

for (const [name, { model, ours, theirs }] of Object.entries(PAIRS)) {
  test(`${name} agrees with the official SDK`, async () => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const chat = app.chat(sample(seed), ["Done.", usage({ prompt: 1, completion: 0 })]);
      chat.model = model(chat);
      const { promptTokens, completionTokens } = (await chat.turn("Go")).at(-1)?.data.usage ?? {};
      const [first, second] = chat.script.requests;
      const headers = { "content-type": "text/event-stream" };
      const reading = await theirs(() => new Response(first.sent.join(""), { headers }));
      assert.deepEqual(
        { seed, reply: ours(second.wire), tokens: [promptTokens - 1, completionTokens] },
        { seed, ...JSON.parse(JSON.stringify(reading)) },
      );
    }
  });
}
