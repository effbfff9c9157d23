// Plays the model for the example shop, so that it runs before you have a key.

import { type ChatRequest, type Reply, text, textOf, toolCalls } from "../model.ts";

const say = (sentence: string) => text(sentence, { everyMs: 40 });

export function shop({ messages, tools }: ChatRequest): Reply {
  const last = messages.at(-1);
  const said = textOf(last);
  if (last?.role === "tool") return say(`Here is what the shop says: ${said}`);

  const news = said.match(/Tell the user how this ended:\s*- (.*)<\/note>$/s)?.[1];
  if (news) return say(`I have news from the shop: ${news}`);

  const order = said.match(/\border\s+#?(\d+)/i)?.[1] ?? said.match(/(?<!\$)\b\d{4}\b/)?.[0];
  if (!order || !tools) {
    return say(
      "Hello! I am a scripted stand-in for a model, and I know two requests: " +
        '"Where is order 1001?" and "Refund $5 of order 1002". ' +
        "Set MODEL_URL and MODEL to talk to a real one.",
    );
  }
  if (!/refund/i.test(said)) return toolCalls({ name: "lookUpOrder", args: { order } });

  const dollars = Number(said.match(/\$(\d+(\.\d+)?)/)?.[1] ?? 5);
  return toolCalls({ name: "refund", args: { order, cents: Math.round(dollars * 100) } });
}
