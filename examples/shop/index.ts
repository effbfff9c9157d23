import { env as settings } from "cloudflare:workers";
import { createAgent, handOff, openai, ToolError, tool } from "stayline";
import { z } from "zod";
import { orderOf } from "./orders.ts";
import type { Payments } from "./payments.ts";
import { type Tokens, whoIs } from "./people.ts";

interface Env extends Tokens {
  MODEL_URL: string;
  MODEL_KEY?: string;
  MODEL: string;
  /** How long the model may say nothing, for one that is slow. */
  SILENCE_MS?: string;
  /** Set this to log failures in full. They may quote prompts. */
  VERBOSE?: string;
  PAYMENTS: DurableObjectNamespace<Payments>;
  RATE_LIMIT: RateLimit;
}

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const MANAGER = { role: "manager" };

/** Dollars for a million tokens. Put your own model's here. */
const price = { input: 0.4, output: 1.6 };

const { SILENCE_MS } = settings as Env;

const payments = (env: Env) => env.PAYMENTS.getByName("shop");
const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`;
const order = z.string().trim().describe("The order's number, such as 1001");

const agent = createAgent<Env>({
  name: "shop",
  system: "You help customers with their orders. Look an order up before you refund it. Be brief.",
  model: ({ env }) =>
    openai({ baseUrl: env.MODEL_URL, apiKey: env.MODEL_KEY, model: env.MODEL, price }),
  authenticate: (request, { env }) => whoIs(request, env),
  limit: ({ actorId }, { env }) => env.RATE_LIMIT.limit({ key: actorId }),
  budgets: ({ caller }) => [
    { key: `chat:${caller.actorId}`, maxTokens: 500_000, windowMs: DAY },
    { key: "chat", maxDollars: 20, windowMs: DAY },
  ],
  usage: true,
  supportRoles: ["staff"],
  events: ["turn.ended", "prompt.opened"],
  async onEvent({ id, type, actorId, turn, prompt, item }, { env }) {
    // An event may come twice, so its id is the bill's key.
    if (turn) await payments(env).bill(actorId, turn.microdollars ?? 0, id);
    // A real shop would send these by mail.
    if (prompt) console.log(`To ${actorId}: please confirm "${prompt.preview?.title}"`);
    if (type === "approval.escalated") console.log(`To managers: "${item?.preview?.title}" waits`);
  },
  limits: SILENCE_MS ? { silenceMs: Number(SILENCE_MS) } : {},
  onStreamFailure: (error, { env }) => env.VERBOSE && console.error(error),
  mcp: { tools: ["lookUpOrder", "refund"], ask: true },
  a2a: { description: "Looks up and refunds orders." },
  tools: {
    lookUpOrder: tool({
      description: "Look up an order: its item, status, price and refunds",
      inputSchema: z.object({ order }),
      effect: "read",
      async execute({ order }, { env, caller }) {
        const found = orderOf(caller, order);
        if (!found) throw new ToolError(`You have no order ${order}.`);
        return { ...found, refundedCents: await payments(env).refundedSoFar(order) };
      },
    }),
    askForPerson: tool({
      description: "Give the conversation to our staff, if the customer asks for a person",
      inputSchema: z.object({ summary: z.string().describe("What they need, in one sentence") }),
      effect: "read",
      execute: ({ summary }) => handOff({ role: "staff", summary }),
    }),
    refund: tool({
      description: "Refund some or all of an order",
      inputSchema: z.object({ order, cents: z.number().int().positive() }),
      effect: "write",
      subject: ({ order }) => order,
      async approval({ order, cents }, { env, caller }) {
        const found = orderOf(caller, order);
        if (!found) return { deny: `You have no order ${order}.` };
        const total = (await payments(env).refundedSoFar(order)) + cents;
        if (total > found.cents) return { deny: "That is more than was paid." };
        // The customer confirms. Past $50 on one order, staff must agree too, and past $200, two.
        const count = total > 20_000 ? 2 : 1;
        const escalate = { ...MANAGER, afterMs: HOUR };
        return ["caller", total > 5000 && { role: "staff", count, escalate }];
      },
      async preview({ order, cents }, { env, caller }) {
        const found = orderOf(caller, order);
        if (!found) throw new ToolError(`You have no order ${order}.`);
        return {
          title: `Refund ${dollars(cents)} of order ${order}`,
          facts: {
            Item: found.item,
            Paid: dollars(found.cents),
            "Refunded so far": dollars(await payments(env).refundedSoFar(order)),
            To: found.card,
          },
        };
      },
      editable: ["cents"],
      // Past $400 a day for one customer, a manager must agree. Past $5,000 in all, no one can.
      quotas: ({ cents }, { caller: { actorId } }) => [
        { key: `refunds:${actorId}`, amount: cents, max: 40_000, windowMs: DAY, over: MANAGER },
        { key: "refunds", amount: cents, max: 500_000, windowMs: DAY },
      ],
      execute: (refund, { env, idempotencyKey }) => payments(env).refund(refund, idempotencyKey),
      async reconcile(_, { env, idempotencyKey }) {
        if (await payments(env).isLost(idempotencyKey)) return { outcome: "unknown" };
        const result = await payments(env).find(idempotencyKey);
        return result ? { outcome: "confirmed", result } : { outcome: "absent" };
      },
      timeoutMs: 5000,
    }),
  },
});

/** An operator's window on the payment service, to try out what happens when it hangs. */
async function paymentDesk(request: Request, env: Env, path: string): Promise<Response> {
  if (!whoIs(request, env)?.roles?.includes("operator")) {
    return Response.json({ error: "unauthorized" }, { status: 401 });
  }
  if (request.method === "POST" && path === "/payments/hang") await payments(env).hangOnce("found");
  if (request.method === "POST" && path === "/payments/lose") await payments(env).hangOnce("lost");
  return Response.json({
    ledger: await payments(env).ledger(),
    bills: await payments(env).bills(),
  });
}

export { Payments } from "./payments.ts";
export const { Session, Directory } = agent;

export default {
  fetch(request: Request, env: Env): Promise<Response> {
    const { pathname } = new URL(request.url);
    return pathname.startsWith("/payments")
      ? paymentDesk(request, env, pathname)
      : agent.fetch(request, env);
  },
};
