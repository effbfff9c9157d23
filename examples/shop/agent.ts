import { createAgent, type Limits, openai } from "stayline";
import { type Env, payments } from "./env.ts";
import { whoIs } from "./people.ts";
import { askForPerson, DAY, lookUpOrder, refund } from "./tools.ts";

/** Dollars for a million tokens. Put your own model's here. */
const price = { input: 0.4, output: 1.6 };

export const createShop = (limits: Partial<Limits> = {}) =>
  createAgent<Env>({
    name: "shop",
    system:
      "You help customers with their orders. Look an order up before you refund it. Be brief.",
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
      if (type === "approval.escalated") console.log(`To managers: "${item.preview?.title}" waits`);
    },
    limits,
    onStreamFailure: (error, { env }) => env.VERBOSE && console.error(error),
    mcp: { tools: ["lookUpOrder", "refund"], ask: true },
    a2a: { description: "Looks up and refunds orders." },
    tools: { lookUpOrder, askForPerson, refund },
  });
