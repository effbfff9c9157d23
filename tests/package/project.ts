// A user's project, outside the checkout.

import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { tempFolder } from "../support/exit.ts";

export const ROOT: string = join(import.meta.dirname, "../..");

/** Gives the output, and throws with it if the command fails. */
export function run(cwd: string, command: string, ...args: string[]): string {
  try {
    return execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`${message}\n${stdout}`);
  }
}

/** Installs `packages` in an empty folder, then adds the example agent and `consumer/`. */
export function createProject(...packages: string[]): string {
  const folder = tempFolder();
  writeFileSync(join(folder, "package.json"), '{ "private": true, "type": "module" }');
  const pinned = (["zod", "hono", "@hono/node-server"] as const).map(
    (name) => `${name}@${manifest.devDependencies[name]}`,
  );
  run(folder, "npm", "install", "--no-audit", "--no-fund", ...pinned, ...packages);

  cpSync(join(import.meta.dirname, "consumer"), folder, { recursive: true });
  cpSync(join(ROOT, "tests/support/runtime/listen.js"), join(folder, "listen.js"));
  for (const name of ["agent.ts", "worker.ts", "worker.toml"]) {
    cpSync(join(ROOT, "examples/hosts", name), join(folder, name));
  }
  return folder;
}
