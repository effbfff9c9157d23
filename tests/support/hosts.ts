// The host that the contract tests run on: `STAYLINE_HOST`, or else workerd.

import assert from "node:assert/strict";
import { bundle, type Module } from "./bundle.ts";
import { bundleForRuntime, RUNTIMES, Runtime, type RuntimeName } from "./runtime.ts";
import { Workerd, type WorkerOptions } from "./workerd.ts";

export const HOST = (process.env.STAYLINE_HOST || "workerd") as "workerd" | RuntimeName;

const HOSTS = ["workerd", ...Object.keys(RUNTIMES)];
assert(HOSTS.includes(HOST), `STAYLINE_HOST must be one of ${HOSTS.join(", ")}`);

export function bundleForHost(entry: URL): Promise<Module[]> {
  return HOST === "workerd" ? bundle(entry) : bundleForRuntime(entry);
}

export function startServer(
  options: WorkerOptions & { entry: Module[] },
): Promise<Workerd | Runtime> {
  return HOST === "workerd" ? Workerd.start(options) : Runtime.start(HOST, options);
}

/** The options of a test that is about workerd itself. */
export const onlyOnWorkerd = (reason: string): { skip: string | false } => ({
  skip: HOST !== "workerd" && reason,
});
