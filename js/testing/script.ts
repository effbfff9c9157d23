// A model that says what a test has written for it.

import type { LanguageModel } from "../models/bridge.ts";
import { type AiSdkOptions, aiSdk, type ProviderModel } from "../models/model.ts";
import { assert, refuseUnknown } from "../shared/assert.ts";
import type { Awaitable } from "../shared/context.ts";
import type { ModelMessage } from "../tools/ai-tool.ts";

export class Call {
  readonly tool: string;
  readonly input: unknown;

  constructor(tool: string, input: unknown) {
    this.tool = tool;
    this.input = input;
  }
}

/** One model call, as the model got it. */
export interface ModelRequest {
  system: string;
  messages: ModelMessage[];
  /** The names of the tools that it was offered. */
  tools: string[];
}

/** Words, a call, several of those in one reply, or an outage. */
export type Reply = string | Call | readonly (string | Call)[] | Error;

export type Step = Reply | ((request: ModelRequest) => Awaitable<Reply>);

export type ScriptOptions = Pick<AiSdkOptions, "contextWindow" | "price">;

/** Whose model call it is. */
export interface Occasion {
  taskId: string | undefined;
  /** How many crashes there have been. */
  crashes: number;
  /** A crash that the test did not ask for may have added turns, for which it wrote no step. */
  isOffScript: boolean;
  fail(error: unknown): void;
}

interface Options {
  prompt: (ModelMessage | { role: "system"; content: string })[];
  tools?: { name: string }[];
}

/** How `src/engine/rules/turn.rs` begins a report. */
const REPORT = "Tell the user how this ended";
const FILLER = "Here is how that ended.";
const BYTES_PER_TOKEN = 4;

export class Script {
  /** Every request so far, oldest first. */
  readonly sent: ModelRequest[] = [];
  readonly #steps: Step[];
  readonly #options: ScriptOptions;
  /** Each task's last step, in case a crash loses its reply. */
  readonly #last = new Map<unknown, { step: Step; replies: number; crashes: number }>();

  constructor(steps: readonly Step[], options: ScriptOptions) {
    this.#steps = [...steps];
    this.#options = { price: { input: 0, output: 0 }, ...options };
  }

  /** How many steps have not been used. */
  get remaining(): number {
    return this.#steps.length;
  }

  /** Adds steps at the end. */
  add(...steps: Step[]): void {
    this.#steps.push(...steps);
  }

  /** @internal */
  modelFor(occasion: Occasion): ProviderModel {
    const doStream = async (options: Options) => {
      const request = requestOf(options);
      this.sent.push(request);
      const reply = await this.#reply(request, occasion).catch((error) => {
        occasion.fail(error);
        throw error;
      });
      if (reply instanceof Error) throw reply;
      return { stream: streamOf([reply].flat(), JSON.stringify(options.prompt).length) };
    };
    const model: LanguageModel = {
      specificationVersion: "v2",
      provider: "script",
      modelId: "script",
      doStream,
    };
    return aiSdk(model, this.#options);
  }

  async #reply(request: ModelRequest, { taskId, crashes, isOffScript }: Occasion): Promise<Reply> {
    const replies = request.messages.filter(({ role }) => role === "assistant").length;
    const last = this.#last.get(taskId);
    const isRepeat =
      last && last.crashes < crashes && last.replies === replies && !(last.step instanceof Error);
    const isExtra =
      isOffScript && !last && JSON.stringify(request.messages.at(-1)).includes(REPORT);
    const step = isRepeat
      ? last.step
      : isExtra
        ? FILLER
        : (this.#steps.shift() ?? (isOffScript ? FILLER : undefined));
    assert(step !== undefined, `The script has no step left for model call ${this.sent.length}`);
    this.#last.set(taskId, { step, replies, crashes });
    return typeof step === "function" ? step(request) : step;
  }
}

/** A model that gives these replies, one for each call. */
export function script(steps: readonly Step[], options: ScriptOptions = {}): Script {
  assert(Array.isArray(steps), 'script takes a list, such as [call("refund", args), "Done."]');
  refuseUnknown(options, ["contextWindow", "price"]);
  return new Script(steps, options);
}

/** A step in which the model calls a tool. */
export function call(tool: string, input: unknown = {}): Call {
  return new Call(tool, input);
}

function requestOf({ prompt, tools = [] }: Options): ModelRequest {
  const [first] = prompt;
  return {
    system: first?.role === "system" ? (first.content as string) : "",
    messages: prompt.filter(({ role }) => role !== "system") as ModelMessage[],
    tools: tools.map(({ name }) => name),
  };
}

function streamOf(reply: (string | Call)[], inputBytes: number): ReadableStream {
  const parts = reply.map((it) =>
    it instanceof Call
      ? {
          type: "tool-call",
          toolCallId: crypto.randomUUID(),
          toolName: it.tool,
          input: JSON.stringify(it.input),
        }
      : { type: "text-delta", id: "text", delta: it },
  );
  const [inputTokens, outputTokens] = [inputBytes, JSON.stringify(reply).length].map((bytes) =>
    Math.ceil(bytes / BYTES_PER_TOKEN),
  );
  const finishReason = reply.some((it) => it instanceof Call) ? "tool-calls" : "stop";
  const finish = { type: "finish", finishReason, usage: { inputTokens, outputTokens } };
  return new ReadableStream({
    start(controller) {
      for (const part of [...parts, finish]) controller.enqueue(part);
      controller.close();
    },
  });
}
