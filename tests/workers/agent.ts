// An agent whose tools, approval rule and model options all come from a service in the test
// process, which outlives a killed Worker and so can count what really ran.

import { env } from "cloudflare:workers";
import type { AgentOptions, Model, RequestContext, ToolContext } from "stayline";
import { content, createAgent, handOff, jwt, needsInput, pending, ToolError, tool } from "stayline";
import { z } from "zod";
import { digests, relayedModel } from "../files/inside.ts";
import { backstage, counted, freezing, revive, tapped } from "./backstage.ts";
import { PROVIDERS, type Provider } from "./providers.ts";
import { service } from "./service.ts";

export interface Settings
  extends Pick<
    AgentOptions,
    | "limits"
    | "basePath"
    | "publicUrl"
    | "allowedOrigins"
    | "bindings"
    | "events"
    | "usage"
    | "supportRoles"
    | "tracing"
  > {
  mcp?: AgentOptions["mcp"];
  /** In place of `authenticate`, which takes the bearer token for the caller's JSON. */
  admission?: { token?: string; open?: true; openReason?: string };
  /** For a chat that names none. It is `STAYLINE_PROVIDER`, or else `openai`, unless you say. */
  provider?: Provider;
  /** The version of `pay`, or null for a deploy without it. */
  payVersion?: string | null;
  /** Adds `store_credit`, `transfer` and `payout`. */
  moreTools?: boolean;
  /** Adds `locate`, which runs on the page, and `waive` and `peek`, which ask if they are available. */
  shapedTools?: boolean;
  /** Gives it an output schema: `{ status, cents?, due? }`. */
  hasOutput?: boolean;
  /** Adds `snap`, a tool of the AI SDK whose result is its output for the model. */
  snap?: boolean;
  /** Logs "Frozen", and hangs the process for the test to kill, after this many SQL writes. */
  freezeAfter?: number;
  /** In place of `authenticate`. The audience is `contract`. */
  issuer?: { url: string; jwksUrl: string };
  /** The optional callbacks to give the agent. Each asks the service. */
  hooks?: (keyof typeof HOOKS)[];
  /** Tells the service of each call to a directory, and lets it fail the call. Counts rows and alarms. */
  tap?: boolean;
  /** Keeps files in the bucket `FILES`: R2 on workerd, and a folder on other hosts. */
  bucket?: boolean;
  /** With `extended`, the agent has an `extendedCard` that asks the service. */
  a2a?: Omit<NonNullable<AgentOptions["a2a"]>, "extendedCard"> & { extended?: boolean };
}

const settings: Settings = JSON.parse(env.SETTINGS);
const {
  provider,
  admission,
  payVersion = "1",
  issuer,
  hooks = [],
  tap,
  moreTools,
  snap,
  shapedTools,
  hasOutput,
  freezeAfter,
  bucket,
  a2a,
  ...options
} = settings;

const execute = (name: string) => async (input: unknown, context: ToolContext) => {
  const { taskId, actionId, idempotencyKey, answers, state, signal, files, traceparent } = context;
  let told: Promise<unknown> | undefined;
  signal.addEventListener("abort", () => {
    told = service("signal", context, { actionId });
  });
  const run = { tool: name, input, taskId, actionId, idempotencyKey, answers, state, traceparent };
  const reply = await service("run", context, { ...run, ...(files.length > 0 && { files }) });
  // So that once a result is in, a test knows whether there was a signal before it.
  await told;
  if (reply.refuse) throw new ToolError(reply.refuse);
  if (reply.digests) return digests(files);
  if (reply.content) {
    const parts = reply.content.map((it: never) =>
      typeof it === "number" ? files[it] : revive(it),
    );
    return content(...parts);
  }
  if (reply.handOff) return handOff(reply.handOff);
  if (reply.pending) return pending({ timeoutMs: reply.pending });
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

const refund = tool({
  description: "Refund an order",
  inputSchema: z.object({ order: z.string(), cents: z.number().int() }),
  effect: "write",
  subject: ({ order }) => order,
  approval: async (input, context) => (await service("rule", context, { input })).approval,
  execute: execute("refund"),
  reconcile: (input, { idempotencyKey, ...context }) =>
    service("reconcile", context, { input, idempotencyKey }),
});

const MORE_TOOLS = {
  store_credit: { ...refund, execute: execute("store_credit") },
  payout: tool({
    description: "Pay out, on the terms that the service gives",
    inputSchema: z.object({ order: z.string(), cents: z.number().int().max(1_000_000) }),
    effect: "write",
    subject: ({ order }) => order,
    approval: async (input, context) => (await service("rule", context, { input })).approval,
    preview: async (input, context) => (await service("preview", context, { input })).preview,
    quotas: async (input, context) => (await service("quotas", context, { input })).quotas,
    editable: ["cents"],
    execute: execute("payout"),
    reconcile: (input, { idempotencyKey, ...context }) =>
      service("reconcile", context, { input, idempotencyKey }),
  }),
  transfer: tool({
    description: "Transfer from the account that the context names",
    inputSchema: z.object({
      cents: z.number().int(),
      reference: z.string().default(() => `${Math.random()}`),
    }),
    effect: "write",
    subject: (_, { context }) => `account ${Object(context).account}`,
    execute: execute("transfer"),
  }),
};

const available = async (context: RequestContext) => (await service("available", context)).verdict;

const SHAPED_TOOLS = {
  waive: { ...refund, available, execute: execute("waive") },
  peek: { ...look, available, execute: execute("peek") },
  locate: tool({
    description: "Find where the user is",
    inputSchema: z.object({ accuracy: z.string().default("city") }),
    outputSchema: z.object({ city: z.string().trim() }),
    effect: "read",
    runsOn: "client",
  }),
};

const OUTPUT = z.object({
  status: z.enum(["refunded", "refused"]),
  cents: z.number().int().positive().optional(),
  due: z.coerce.date().optional(),
});

const SNAP = {
  snap: {
    description: "Take a picture",
    inputSchema: z.object({}),
    effect: "read",
    execute: execute("snap"),
    toModelOutput: ({ output }) => output,
  },
} satisfies AgentOptions["tools"];

const note = tool({
  description: "Keep a note",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  effect: "write",
  execute: execute("note"),
});

const HOOKS = {
  authorize: async (caller, task, operation) =>
    (await service("authorize", { caller }, { task, operation })).verdict,
  limit: async (caller, { request }) =>
    (await service("limit", { caller }, { url: request.url })).verdict,
  budgets: async ({ caller, session }) =>
    (await service("budgets", { caller }, { session })).verdict,
  onEvent: (event) => service("onEvent", {}, { event }),
  beforeModel: async ({ caller, modelCalls, messages }) =>
    (await service("beforeModel", { caller }, { modelCalls, messages })).verdict,
  async redact(text) {
    if (text.includes("UNREDACTABLE")) throw new Error("The scanner is down");
    return text.replace(/\b4\d{15}\b/g, "[card]");
  },
  context: (_, { body, metadata }) => ({ body, metadata }),
  onStreamFailure: (error, { env: _, ...where }) =>
    service("failure", {}, { error: `${error}`, where }),
} satisfies Partial<AgentOptions>;

const authenticate: AgentOptions["authenticate"] = issuer
  ? jwt({
      jwksUrl: issuer.jwksUrl,
      issuer: () => issuer.url,
      audience: "contract",
      identity: ({ org, sub = "", roles }) =>
        org ? { tenantId: org as string, actorId: sub, roles: roles as string[] } : null,
    })
  : async ({ headers }) =>
      JSON.parse(headers.get("authorization")?.replace("Bearer ", "") ?? "null");

const served = ({ extended, ...about }: NonNullable<Settings["a2a"]>): AgentOptions["a2a"] => ({
  ...about,
  ...(extended && { extendedCard: async (asker) => (await service("card", asker)).verdict }),
});

const agent = createAgent({
  name: "contract",
  system: ({ context }) => Object(context).system ?? "You are under test.",
  async model(context) {
    const { provider: name = provider, version, ...given } = await service("model", context);
    if (version) return relayedModel(version, (prompt) => service("prompt", context, { prompt }));
    return PROVIDERS[name as Provider]?.({ baseUrl: env.MODEL_URL, ...given }) as Model;
  },
  ...(admission ? { admission: () => admission as { token: string } } : { authenticate }),
  context: ({ headers }) => JSON.parse(headers.get("x-context") ?? "null") ?? undefined,
  tools: {
    look,
    note,
    refund,
    hasty_refund: { ...refund, timeoutMs: 200 },
    hasty_look: { ...look, timeoutMs: 200 },
    ...(moreTools && MORE_TOOLS),
    ...(snap && SNAP),
    ...(shapedTools && SHAPED_TOOLS),
    ...(payVersion !== null && { pay, hasty_pay: { ...pay, timeoutMs: 200 } }),
  },
  askUser: true,
  ...(bucket && { files: { bucket: ({ env }) => env.FILES } }),
  a2a: a2a && served(a2a),
  commands: {
    echo: { description: "Say it back", run: (args) => args },
    whoami: {
      description: "Show the caller",
      run: async (_, { caller }) => ({ message: caller.actorId, data: caller }),
    },
    broken: { description: "Throw", run: () => Promise.reject(new Error("SECRET command")) },
  },
  onStreamFailure: (error, { caller, session }) =>
    console.error(`Reported: ${error}\nIt was in ${session} of ${caller?.actorId}`),
  ...(hasOutput && { output: OUTPUT }),
  ...Object.fromEntries(hooks.map((name) => [name, HOOKS[name]])),
  ...options,
});

export const Session = tap ? counted(agent.Session) : freezing(agent.Session, freezeAfter);
export const Directory = tap ? tapped(agent.Directory) : freezing(agent.Directory, freezeAfter);
export default {
  fetch: (request: Request, env: never) =>
    request.headers.has("x-backstage") ? backstage(agent, request, env) : agent.fetch(request, env),
};
