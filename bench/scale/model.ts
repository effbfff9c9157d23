// The model that follows orders, in a process of its own.

import {
  pause,
  type Step,
  startModel,
  text,
  textOf,
  toolCalls,
} from "../../tests/support/model.ts";
import { clock, type Order, orderIn, tokensOf } from "./script.ts";

const stamped =
  ({ tokens, everyMs = 0 }: Order): Step =>
  async (completion) => {
    for (let index = 0; index < tokens; index++) {
      if (index > 0) await pause(everyMs)(completion);
      completion.delta({ content: `${index}@${clock()};` });
    }
  };

const { url } = await startModel(({ messages }) => {
  const order = orderIn(textOf(messages.findLast(({ role }) => role === "user")));
  if (order.resultBytes && messages.at(-1)?.role === "user") {
    return toolCalls({ name: "tool_0", args: { bytes: order.resultBytes } });
  }
  if (order.pays && messages.at(-1)?.role === "user") {
    return toolCalls({ name: "pay", args: { order: order.pays } });
  }
  return order.stamped ? stamped(order) : text(tokensOf(order), order);
});
process.once("disconnect", () => process.exit());
process.send?.(url);
