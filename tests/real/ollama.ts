import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { startDaemon } from "../support/daemon.ts";
import { tempFolder } from "../support/exit.ts";
import { until } from "../support/until.ts";

/** Serves a folder of weights as `model`, apart from any Ollama and models that the user has. */
export async function startOllama(model: string, weights: string) {
  const home = tempFolder();
  const env = { ...process.env, HOME: home, OLLAMA_MODELS: home, OLLAMA_NO_CLOUD: "1" };
  const daemon = startDaemon("ollama", ["serve"], {
    env: { ...env, OLLAMA_HOST: "127.0.0.1:0" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  daemon.child.stderr?.on("data", (text) => {
    log += text;
  });

  try {
    const host = await until(() => log.match(/Listening on (127\.0\.0\.1:\d+)/)?.[1]);
    // Its threads spin while they wait for each other, which takes minutes on a busy machine.
    writeFileSync(join(home, "Modelfile"), `FROM "${weights}"\nPARAMETER num_thread 1\n`);
    await promisify(execFile)("ollama", ["create", model], {
      cwd: home,
      env: { ...env, OLLAMA_HOST: host },
    });
    return { url: `http://${host}/v1`, stop: daemon.stop };
  } catch (cause) {
    await daemon.stop();
    throw new Error(`Ollama did not start:\n${log}`, { cause });
  }
}
