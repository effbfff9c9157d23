// An agent whose tools, approval rule and model options all come from a service in the test
// process, which outlives a killed Worker and so can count what really ran.

import { env } from "cloudflare:workers";
import type { AgentOptions, Caller, Json, ToolContext } from "stayline";
import { createAgent, needsInput, openai, ToolError, tool } from "stayline";
import { z } from "zod";

export interface Settings
  extends Pick<AgentOptions, "limits" | "basePath" | "publicUrl" | "allowedOrigins" | "bindings"> {
  /** In place of `authenticate`, which takes the bearer token for the caller's JSON. */
  admission?: { token?: string; open?: true; openReason?: string };
  /** The version of `pay`, or null for a deploy without it. */
  payVersion?: string | null;
}

const { admission, payVersion = "1", ...options }: Settings = JSON.parse(env.SETTINGS);

interface Asker {
  caller: Caller;
  context?: Json;
}

async function service(topic: string, { caller, context }: Asker, fields?: object) {
  const body = JSON.stringify({ topic, caller, context, ...fields });
  const reply = JSON.parse(await (await fetch(env.SERVICE_URL, { method: "POST", body })).text());
  if (reply.crash) throw new Error(reply.crash);
  return reply;
}

const execute = (name: string) => async (input: unknown, context: ToolContext) => {
  const { taskId, actionId, idempotencyKey, answers, state, signal } = context;
  let told: Promise<unknown> | undefined;
  signal.addEventListener("abort", () => {
    told = service("signal", context, { actionId });
  });
  const run = { tool: name, input, taskId, actionId, idempotencyKey, answers, state };
  const reply = await service("run", context, run);
  // So that once a result is in, a test knows whether there was a signal before it.
  await told;
  if (reply.refuse) throw new ToolError(reply.refuse);
  return reply.asks ? needsInput(reply.asks, reply.state) : reply.result;
};

const look = tool({
  description: "Look up an order",
  inputSchema: z.object({ order: z.string() }),
  effect: "read",
  execute: execute("look"),
});

const pay = tool({
  description: "Pay an amount",
  inputSchema: z.object({ cents: z.number().int(), currency: z.string().default("EUR") }),
  effect: "write",
  version: String(payVersion),
  approval: async (input, context) => (await service("rule", context, { input })).approval,
  execute: execute("pay"),
});

const note = tool({
  description: "Keep a note",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  effect: "write",
  execute: execute("note"),
});

const agent = createAgent({
  name: "contract",
  system: "You are under test.",
  model: async (context) =>
    openai({ baseUrl: env.MODEL_URL, ...(await service("model", context)) }),
  ...(admission
    ? { admission: () => admission as { token: string } }
    : {
        authenticate: async ({ headers }) =>
          JSON.parse(headers.get("authorization")?.replace("Bearer ", "") ?? "null"),
      }),
  context: ({ headers }) => JSON.parse(headers.get("x-context") ?? "null") ?? undefined,
  tools: {
    look,
    note,
    hasty_look: { ...look, timeoutMs: 200 },
    ...(payVersion !== null && { pay, hasty_pay: { ...pay, timeoutMs: 200 } }),
  },
  askUser: true,
  commands: {
    echo: { description: "Say it back", run: (args) => args },
    whoami: {
      description: "Show the caller",
      run: async (_, { caller }) => ({ message: caller.actorId, data: caller }),
    },
    broken: { description: "Throw", run: () => Promise.reject(new Error("SECRET command")) },
  },
  onStreamFailure: (error) => console.error(`Reported: ${error}`),
  ...options,
});

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
