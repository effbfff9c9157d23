// An agent whose tools do what a service in the test process tells them to. The service outlives a
// killed Worker, and so can count what really ran.

import { env } from "cloudflare:workers";
import type { AgentOptions, Caller, McpOptions, ToolContext } from "stayline";
import {
  content,
  createAgent,
  jwt,
  needsInput,
  needsTask,
  openai,
  ProtocolError,
  pending,
  ToolError,
  tool,
} from "stayline";
import { z } from "zod";

export interface Settings
  extends Pick<AgentOptions, "limits" | "a2a" | "basePath" | "publicUrl" | "allowedOrigins"> {
  /** Changes to the `mcp` option, or null for an agent without it. */
  mcp?: McpOptions | null;
  /** Verify JSON Web Tokens. Otherwise a bearer token is its caller's JSON, in Base64. */
  jwt?: { issuer: string; audience: string; scopes?: string[] };
  open?: boolean;
  /** Another schema for that argument of `route`. */
  shard?: object;
  /** The most that the schema of `refund` takes. */
  maxCents?: number;
}

const {
  mcp,
  jwt: tokens,
  open,
  shard,
  maxCents = 1e9,
  ...options
}: Settings = JSON.parse(env.SETTINGS);

async function service(topic: string, caller: Caller, fields?: object) {
  const body = JSON.stringify({ topic, caller, ...fields });
  return JSON.parse(await (await fetch(env.SERVICE_URL, { method: "POST", body })).text());
}

const execute = (name: string) => async (input: unknown, context: ToolContext) => {
  const { caller, signal, progress, env: _, ...rest } = context;
  // Printed, since a request that has ended can fetch nothing more.
  signal.addEventListener("abort", () => console.log(`Signalled ${caller.actorId}`));
  for (const step of Object(input).steps ?? []) progress(step, { total: 10, message: "Looking" });
  const act = await service("run", caller, { tool: name, input, ...rest });
  if (act.crash) throw new Error(act.crash);
  if (act.refuse) throw new ToolError(act.refuse);
  if (act.fault) throw new ProtocolError(act.fault.code, act.fault.message, act.fault.data);
  if (act.asks) return needsInput(act.asks, act.state);
  if (act.needsTask) return needsTask(act.state);
  if (act.pending) return pending({ timeoutMs: act.pending });
  return act.blocks ? content(...act.blocks) : act.result;
};

const approval = async (_: unknown, { caller }: { caller: Caller }) =>
  (await service("rule", caller)).approval;

const read = (name: string) =>
  tool({
    description: `The ${name} tool`,
    inputSchema: z.object({ order: z.string().optional(), steps: z.number().array().optional() }),
    effect: "read",
    execute: execute(name),
  });

const tools = {
  look: read("look"),
  hasty_look: { ...read("hasty_look"), timeoutMs: 200 },
  guarded_look: { ...read("guarded_look"), approval },
  report: { ...read("report"), task: true },
  export: { ...read("export"), task: "required" as const },
  route: tool({
    description: "Take arguments that are repeated in headers",
    inputSchema: {
      type: "object",
      properties: {
        region: { type: "string", "x-mcp-header": "Region" },
        shard: shard ?? { type: "integer", "x-mcp-header": "Shard" },
      },
    },
    effect: "read",
    execute: execute("route"),
  }),
  refund: tool({
    description: "Refund an order",
    inputSchema: z.object({ order: z.string(), cents: z.number().int().max(maxCents) }),
    effect: "write",
    approval,
    execute: execute("refund"),
  }),
};

const authenticate: AgentOptions["authenticate"] = tokens
  ? jwt({
      ...tokens,
      jwksUrl: `${env.SERVICE_URL}/keys`,
      identity: ({ sub }) => ({ tenantId: "acme", actorId: String(sub) }),
    })
  : ({ headers }) => JSON.parse(atob(headers.get("authorization")?.slice("Bearer ".length) ?? ""));

const agent = createAgent({
  name: "shop",
  model: ({ caller }) => openai({ baseUrl: env.MODEL_URL, model: caller.actorId }),
  ...(open ? { admission: { open, openReason: "It is on loopback." } } : { authenticate }),
  context({ headers }) {
    const locale = headers.get("x-locale");
    if (locale === "broken") throw new Error("SECRET context");
    return locale ? { locale } : undefined;
  },
  tools: { ...tools, internal: read("internal") },
  ...(mcp !== null && {
    mcp: { tools: Object.keys(tools), ask: true, secret: "s".repeat(32), ...mcp },
  }),
  ...options,
});

export const { Session, Directory } = agent;

/** The same bindings, but the call to a session that has this number fails. */
function failingAt(number: number, env: { SESSION: { getByName(name: string): unknown } }) {
  const broken = { fetch: () => Promise.reject(new Error("SECRET outage")) };
  const getByName = (name: string) => (--number === 0 ? broken : env.SESSION.getByName(name));
  return { ...env, SESSION: { getByName } };
}

export default {
  async fetch(request: Request, env: never) {
    const failing = request.headers.get("x-failing-call");
    if (failing) return agent.fetch(request, failingAt(Number(failing), env));
    if (new URL(request.url).pathname !== "/host") return agent.fetch(request, env);
    const { caller, method, args } = JSON.parse(await request.text());
    return Response.json((await Object(agent.as(env, caller))[method](...args)) ?? null);
  },
};
