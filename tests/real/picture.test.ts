// A real model is shown a picture, and names its colour.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, test } from "node:test";
import { answerOf, Client, type Json } from "../support/client.ts";
import { jpeg, png } from "../support/media.ts";
import { wranglerDev } from "../support/wrangler.ts";
import { startSmolVLM } from "./smolvlm.ts";

const PROMPT = "What color is this image? Answer in one word.";

const { url, model, stop } = await startSmolVLM();
after(stop);
const token = randomUUID();
const worker = await wranglerDev({
  config: join(import.meta.dirname, "wrangler.toml"),
  vars: { TOKEN: token, MODEL_URL: url, MODEL: model, MAX_TOKENS: "30" },
});
after(worker.stop);

// Two colours, so that a guess cannot pass. The model's server cuts a picture into squares and
// takes a while over each, so these are wide and low.
const SHAPE = { width: 512, height: 128, bytes: 5000 };
const PICTURES = [
  { colour: "red", provider: "openai", body: png({ ...SHAPE, colour: [230, 10, 10] }) },
  { colour: "blue", provider: "aiSdk", body: jpeg({ ...SHAPE, colour: [10, 10, 230] }) },
];

for (const { colour, provider, body } of PICTURES) {
  test(`a real model behind ${provider} sees that a picture is ${colour}`, {
    timeout: 900_000,
  }, async () => {
    const headers = { "x-provider": provider };
    const client = new Client(worker.url, { token, headers, session: "s", timeoutMs: 600_000 });
    const file: Json = await (
      await client.fetch("/files?name=picture", { method: "POST", body })
    ).json();
    const answer = answerOf(await client.turn(PROMPT, { files: [file.id] }));
    console.log(`> ${PROMPT} (${file.mediaType}, ${file.bytes} bytes)\n${answer}\n`);
    const named = PICTURES.map((it) => it.colour).filter((it) =>
      new RegExp(`\\b${it}\\b`, "i").test(answer),
    );
    assert.deepEqual(named, [colour]);
  });
}
