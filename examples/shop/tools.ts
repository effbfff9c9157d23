import { handOff, ToolError, tool } from "stayline";
import { z } from "zod";
import { type Env, payments } from "./env.ts";
import { orderOf } from "./orders.ts";

const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
const MANAGER = { role: "manager" };

const shopTool = tool<Env>();
const dollars = (cents: number) => `$${(cents / 100).toFixed(2)}`;
const order = z.string().trim().describe("The order's number, such as 1001");

export const lookUpOrder = shopTool({
  description: "Look up an order: its item, status, price and refunds",
  inputSchema: z.object({ order }),
  effect: "read",
  async execute({ order }, { env, caller }) {
    const found = orderOf(caller, order);
    if (!found) throw new ToolError(`You have no order ${order}.`);
    return { ...found, refundedCents: await payments(env).refundedSoFar(order) };
  },
});

export const askForPerson = shopTool({
  description: "Give the conversation to our staff, if the customer asks for a person",
  inputSchema: z.object({ summary: z.string().describe("What they need, in one sentence") }),
  effect: "read",
  execute: ({ summary }) => handOff({ role: "staff", summary }),
});

export const refund = shopTool({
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
  execute: (input, { env, idempotencyKey }) => payments(env).refund(input, idempotencyKey),
  async reconcile(_, { env, idempotencyKey }) {
    if (await payments(env).isLost(idempotencyKey)) return { outcome: "unknown" };
    const result = await payments(env).find(idempotencyKey);
    return result ? { outcome: "confirmed", result } : { outcome: "absent" };
  },
  timeoutMs: 5000,
});
