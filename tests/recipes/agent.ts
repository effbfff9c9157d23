// This folder is what a reader adds to the files of docs/recipes.md.
// `tests/docs/recipes.test.ts` joins the two.

import { createAgent, openai } from "stayline";
import { priceOf } from "./price.ts";
import { refund } from "./refund.ts";
import { postApproval } from "./slack-post.ts";

export const agent = createAgent({
  name: "recipes",
  model: ({ env }) =>
    openai({ baseUrl: env.MODEL_URL, model: "scripted", price: priceOf("claude-sonnet-5-5") }),
  authenticate: (request) => JSON.parse(request.headers.get("authorization")?.slice(7) ?? "null"),
  tools: {
    refund,
    hasty_refund: { ...refund, timeoutMs: 500 },
    shown_refund: { ...refund, preview: () => ({ title: "Refund", facts: { To: "Visa\n1111" } }) },
  },
  limits: { graceMs: 1 },
  usage: true,
  onEvent: postApproval,
});
