// An agent of the AI SDK's own tools and mock models. That it compiles is part of the test.

import { env } from "cloudflare:workers";
import * as ai7 from "ai";
import * as ai6 from "ai6";
import { type AgentOptions, aiSdk, createAgent, type Model, openai, tool } from "stayline";
import { z } from "zod";

const amount = z.object({ cents: z.number(), note: z.string().default("none") });
const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] } as const;
const count = () => structuredClone(COUNT) as unknown as { type: "object" };

const pay6 = ai6.tool({
  description: "Pay",
  inputSchema: amount,
  needsApproval: ({ cents }, { messages }) => cents > 100 && messages.length > 0,
  execute: (input, { toolCallId, messages, abortSignal, experimental_context: context }) => ({
    input,
    toolCallId,
    messages,
    aborted: abortSignal?.aborted,
    context,
  }),
});

const pay7 = ai7.tool({
  description: "Pay",
  inputSchema: amount,
  contextSchema: z.object({ till: z.string().default("main") }),
  needsApproval: async ({ cents }, { context }) => cents > 100 && context.till === "main",
  execute: (input, { toolCallId, messages, abortSignal, context }) => ({
    input,
    toolCallId,
    messages,
    aborted: abortSignal?.aborted,
    context,
  }),
});

// @ts-expect-error: it has no effect
export const bare: AgentOptions["tools"] = { pay6, pay7 };
// @ts-expect-error: its input has no such field
tool({ ...pay6, effect: "write", subject: ({ order }) => order });

let noticed: unknown;

const tools: AgentOptions["tools"] = {
  pay6: { ...pay6, effect: "write", onInputDelta: undefined },
  pay7: tool({ ...pay7, effect: "write", subject: ({ cents }) => cents.toFixed() }),
  always: tool({ ...pay6, effect: "write", needsApproval: true }),
  dated: {
    ...ai7.tool({
      inputSchema: z.object({ cents: z.number().transform((ms) => new Date(ms)) }),
      needsApproval: ({ cents }) => cents < new Date(),
      execute: () => "ran",
    }),
    effect: "write",
  },
  forgetful: { ...pay7, effect: "write", needsApproval() {} },
  plain: {
    ...ai6.tool({ inputSchema: ai6.jsonSchema<{ n: number }>(count()), execute: ({ n }) => n }),
    effect: "read",
  },
  lazy: {
    ...ai7.tool({ inputSchema: () => ai7.zodSchema(amount), execute: (input) => input }),
    effect: "read",
  },
  dynamic: {
    ...ai7.dynamicTool({ inputSchema: ai7.jsonSchema(count), execute: (input) => input }),
    effect: "read",
  },
  stepwise: {
    ...ai7.tool({
      inputSchema: amount,
      strict: true,
      inputExamples: [{ input: { cents: 1, note: "tip" } }],
      providerOptions: { vendor: { eager: true } },
      onInputAvailable({ input }) {
        noticed = input.cents;
      },
      async *execute() {
        yield "working";
        yield `noticed ${noticed}`;
      },
    }),
    effect: "read",
  },
  converted: {
    ...ai6.tool({
      inputSchema: amount,
      execute: ({ cents }: { cents: number }) => ({ cents, card: "SECRET" }),
      toModelOutput({ output }) {
        if (output.cents < 0) throw new Error("SECRET");
        return { type: "content", value: [{ type: "text", text: `${output.cents} cents` }] };
      },
    }),
    effect: "write",
  },
  // The same definition under our own `tool`, whose context the SDK's messages type accepts.
  ours: tool({
    inputSchema: ai7.jsonSchema<{ n: number }>(count()),
    effect: "read",
    needsApproval: ({ n }) => n > 100,
    execute: (_, { messages }) => messages satisfies ai6.ModelMessage[] & ai7.ModelMessage[],
  }),
};

/** Every language model of either version is a `Model`. */
export const accepts = (model: Exclude<ai6.LanguageModel | ai7.LanguageModel, string>): Model =>
  model;

interface Mock {
  version: "v2" | "v3" | "v4";
  /** What it streams. Without them, it answers with the options that it was given. */
  parts?: object[];
  /** It never ends, and ignores its signal. */
  endless?: boolean;
  thrown?: object;
}

function mock({ version, parts, endless, thrown }: Mock): Model {
  const finishReason = version === "v2" ? "stop" : { unified: "stop" };
  const tokens = (total: number) => (version === "v2" ? total : { total });
  const usage = { inputTokens: tokens(7), outputTokens: tokens(3) };
  async function doStream(options: { prompt: { role: string }[] }) {
    if (thrown) throw Object.assign(new Error(), thrown);
    const echo = [{ type: "text-delta", id: "0", delta: JSON.stringify(options) }];
    const said = (options.prompt.at(-1)?.role === "user" && parts) || echo;
    const stream = new ReadableStream({
      start(controller) {
        for (const part of said) controller.enqueue(part);
        if (!endless) controller.enqueue({ type: "finish", finishReason, usage });
      },
      cancel: () => console.log(`The ${endless ? "endless" : "finished"} stream was cancelled`),
    });
    return { stream };
  }
  const model = { specificationVersion: version, provider: "mock", modelId: "m", doStream };
  return aiSdk(model, { temperature: 0.5 });
}

const agent = createAgent({
  name: "ai-tools",
  admission: { token: "t" },
  context: ({ headers }) => JSON.parse(headers.get("x-context") ?? "null") ?? undefined,
  model: ({ context }) =>
    Object(context).mock
      ? mock(Object(context).mock)
      : openai({ baseUrl: env.MODEL_URL, model: "m" }),
  tools,
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
