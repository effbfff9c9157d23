import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { startDaemon } from "../support/daemon.ts";
import { tempFolder } from "../support/exit.ts";
import { until } from "../support/until.ts";
import { downloadModel } from "./smollm.ts";

/** 513 MB. */
const WEIGHTS = {
  revision: "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
  sha256: {
    "added_tokens.json": "74135b8664b56088c0006f1c8e848d79a8eba003411f72ebf1dc2ee96227be3a",
    "chat_template.json": "12462caec000542ca1bb73cd0ba25aaf320d90335fc46731fa6a8355ea34bd26",
    "config.json": "b70fb4bfde88df9eeebc9d8ff523733b8bf70d6c9b06c610325960e06ae9db52",
    "generation_config.json": "067a2a54e5f87162ecac6e0e911cc4665fc8f7f3324794ecbac0f76badb56636",
    "model.safetensors": "74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
    "preprocessor_config.json": "6cb6e36d6fcb88ca1502c4a26750715dc3e7dedddc9a8f17b27d8d167d1457e7",
    "processor_config.json": "e7bff42da73ae9eec9042ef20e066e11f1ee20f025358ff79131e3c0fb549b46",
    "special_tokens_map.json": "aa0ff906077086dfa9734a7f97f68c825877a48f9468807be65504495cdeef09",
    "tokenizer.json": "5ece781dc8d2b2f3e2f289ca0ae50b17cfc27dd27bfe7971bb8241e0b964331a",
    "tokenizer_config.json": "8a68fb58021bc3df79d70f3d5fa79d2e709083872be1f6965cc9bcd12f3ba66a",
  },
};

/** Serves a model that sees, over chat completions. Ollama cannot import this one. */
export async function startSmolVLM() {
  const { STAYLINE_CACHE: cache, TRANSFORMERS: command } = process.env;
  assert.ok(cache && command, "run this through scripts/test-real");
  const model = join(cache, `smolvlm-256m-${WEIGHTS.revision.slice(0, 8)}`);
  await downloadModel("SmolVLM-256M-Instruct", WEIGHTS, model);

  const env = {
    ...process.env,
    HF_HOME: tempFolder(),
    HF_HUB_OFFLINE: "1",
    HF_HUB_DISABLE_UPDATE_CHECK: "1",
    // Its threads spin while they wait for each other, which takes minutes if every core is busy.
    OMP_NUM_THREADS: `${Math.ceil(availableParallelism() / 2)}`,
  };
  const args = ["serve", model, "--host=127.0.0.1", "--port=0", "--log-level=info"];
  // Few processors have arithmetic for the 16 bits that its weights are stored in.
  args.push("--device=cpu", "--dtype=float32");
  const daemon = startDaemon(command, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  daemon.child.stderr?.on("data", (text) => {
    log += text;
  });

  try {
    const origin = () => log.match(/running on (http:\/\/127\.0\.0\.1:\d+)/)?.[1];
    const url = await Promise.race([until(origin, { timeoutMs: 300_000 }), daemon.died]);
    return { url: `${url}/v1`, model, stop: daemon.stop };
  } catch (cause) {
    await daemon.stop();
    throw new Error(`transformers did not start: ${cause}\n${log}`, { cause });
  }
}
