// The scripted model, forked so that its pacing does not wait on the client's work.

import { startModel, text, textOf } from "../tests/support/model.ts";
import { ANSWERS, type Prompt } from "./answers.ts";

const { url } = await startModel(({ messages }) => {
  const { tokens, everyMs } = ANSWERS[textOf(messages.at(-1)) as Prompt];
  return text(tokens, { everyMs });
});
process.once("disconnect", () => process.exit());
process.send?.(url);
