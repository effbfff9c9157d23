// Serves the example shop, against a local model, your own, or else the scripted one.

import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { startLocalModel } from "../tests/real/local-model.ts";
import { shop } from "../tests/support/model/shop.ts";
import { startModel } from "../tests/support/model.ts";
import { wranglerDev } from "../tests/support/wrangler.ts";

const DEV_VARS = ".dev.vars";

/** The example's customer, its two members of staff, its manager and its operator. */
const TOKENS = ["TOKEN", "STAFF_TOKEN", "COLLEAGUE_TOKEN", "MANAGER_TOKEN", "OPERATOR_TOKEN"];

type Vars = Record<string, string | undefined>;

/** Reads `.dev.vars`, adding the tokens that it lacks. Nothing else is ever written there. */
function devVars(): Vars {
  const text = existsSync(DEV_VARS) ? readFileSync(DEV_VARS, "utf8") : "";
  const vars = parseEnv(text.trimStart());
  let gap = text === "" || text.endsWith("\n") ? "" : "\n";
  for (const name of TOKENS.filter((name) => !vars[name])) {
    vars[name] = randomBytes(32).toString("hex");
    appendFileSync(DEV_VARS, `${gap}${name}=${vars[name]}\n`, { mode: 0o600 });
    gap = "";
  }
  return vars;
}

/** The user's model, if they chose one. The environment wins over the file. */
function chosenModel(file: Vars, env: Vars): Vars | undefined {
  const MODEL_URL = env.MODEL_URL || file.MODEL_URL;
  const MODEL = env.MODEL || file.MODEL;
  // A key saved for one provider must not be sent to another.
  const moved = file.MODEL_URL && file.MODEL_URL !== MODEL_URL;
  const MODEL_KEY = env.MODEL_KEY || (moved ? undefined : file.MODEL_KEY);

  if (MODEL_URL && MODEL) return { MODEL_URL, MODEL, MODEL_KEY };
  if (!MODEL_URL && !MODEL && !MODEL_KEY) return undefined;
  throw new Error(
    `${MODEL_URL ? "MODEL" : "MODEL_URL"} is not set. A real model needs MODEL_URL, MODEL and ` +
      `usually MODEL_KEY, in the environment or in ${DEV_VARS}. Set none for the scripted model.`,
  );
}

async function scriptedModel(): Promise<Vars> {
  const { url } = await startModel(shop);
  return { MODEL_URL: url, MODEL: "scripted", MODEL_KEY: "scripted" };
}

function port(text = process.env.PORT || "8787"): number {
  if (/^\d+$/.test(text) && Number(text) < 65536) return Number(text);
  throw new Error(`PORT must be a port number, not "${text}".`);
}

try {
  const file = devVars();
  const isLocal = process.argv.includes("--local-model");
  const chosen = isLocal ? (await startLocalModel()).vars : chosenModel(file, process.env);
  const vars = { VERBOSE: "1", ...file, ...(chosen ?? (await scriptedModel())) };
  const server = await wranglerDev({ config: "wrangler.toml", vars, port: port(), persist: true });

  const model = chosen
    ? `The model is ${chosen.MODEL}.`
    : "The model is scripted. Set MODEL_URL, MODEL and MODEL_KEY to use a real one,\nor pass --local-model.";
  // A small model copies the number without converting it, so the prompt gives cents.
  const refund = isLocal ? "Please refund 12000 cents of order 1002." : "Refund $120 of order 1002";
  const link = (screen: string, token = ""): string =>
    `${server.url}/console/#/${screen}?token=${encodeURIComponent(token)}`;
  console.log(`
${model}

Open the console in a tab for each of them:

  Customer   ${link("chat", file.TOKEN)}
  Staff      ${link("inbox", file.STAFF_TOKEN)}
  Colleague  ${link("inbox", file.COLLEAGUE_TOKEN)}
  Manager    ${link("inbox", file.MANAGER_TOKEN)}
  Operator   ${link("inbox", file.OPERATOR_TOKEN)}

As the customer, ask it to "${refund}" and confirm. Staff then find it in their inbox.
Past $200 it needs the colleague too, and past $400 the manager. Or try:

  curl -N ${server.url}/submit -H 'Authorization: Bearer ${file.TOKEN}' -d '{"prompt":"Where is order 1001?"}'
`);
  await server.died;
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
