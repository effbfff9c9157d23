// Plays the model for the example shop, so that it runs before you have a key.

import { type ChatRequest, type Reply, text, textOf, toolCalls } from "../model.ts";

const say = (sentence: string) => text(sentence, { everyMs: 40 });

export function shop({ messages, tools }: ChatRequest): Reply {
  const last = messages.at(-1);
  const said = textOf(last);
  if (last?.role === "tool") return say(`Here is what the shop says: ${said}`);

  if (said.includes("No one from the staff is available")) {
    return say("No one from the shop is free just now, so you have me again.");
  }
  if (said.includes("Staff have given the conversation back")) return say("You have me again.");

  const news = said.match(/Tell the user how this ended:\s*- (.*)<\/note>$/s)?.[1];
  if (news) return say(`I have news from the shop: ${news}`);

  if (tools && /\b(a person|a human|someone real)\b/i.test(said) && !said.includes("</note>")) {
    return toolCalls({ name: "askForPerson", args: { summary: said } });
  }

  const order = said.match(/\border\s+#?(\d+)/i)?.[1] ?? said.match(/(?<!\$)\b\d{4}\b/)?.[0];
  if (!order || !tools) {
    return say(
      "Hello! I am a scripted stand-in for a model, and I know three requests: " +
        '"Where is order 1001?", "Refund $5 of order 1002" and "I want a person". ' +
        "Set MODEL_URL and MODEL to talk to a real one.",
    );
  }
  if (!/refund/i.test(said)) return toolCalls({ name: "lookUpOrder", args: { order } });

  const dollars = Number(said.match(/\$(\d+(\.\d+)?)/)?.[1] ?? 5);
  return toolCalls({ name: "refund", args: { order, cents: Math.round(dollars * 100) } });
}
