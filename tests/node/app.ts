import assert from "node:assert/strict";
import { readdirSync, readlinkSync } from "node:fs";
import { startApp } from "../support/app.ts";
import { Runtime } from "../support/runtime.ts";
import type { Settings } from "../workers/agent.ts";

/** The contract fixture, for a test of what only the Node host does. */
export async function startHosted(settings?: Settings) {
  const app = await startApp(settings);
  const { server } = app;
  assert(server instanceof Runtime, "Set STAYLINE_HOST to node, deno or bun");
  return { ...app, server };
}

/** The options of a test that calls `openObjects`. */
export const NEEDS_PROC = { skip: process.platform !== "linux" && "it reads Linux's /proc" };

/** The objects' databases that the server has open. */
export function openObjects({ pid }: Runtime): string[] {
  const target = (descriptor: string): string => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${descriptor}`);
    } catch {
      return "closed since it was listed";
    }
  };
  return readdirSync(`/proc/${pid}/fd`)
    .map(target)
    .filter((path) => /[0-9a-f]{64}\.sqlite$/.test(path));
}
