// The fixture of the embedding tests: `workers/supplied` on some host.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after } from "node:test";
import type { Fault } from "../workers/supplied/faults.ts";
import { Client, type Json, until } from "./client.ts";
import { bundleForHost, startServer } from "./hosts.ts";
import { User } from "./mcp.ts";
import type { Conversation } from "./model.ts";

export type { Step } from "../workers/supplied/session.ts";

/** Where each way of embedding a session is mounted. */
export const MOUNTS = {
  createAgentRoutes: "",
  "stayline/hono": "/hono",
  createHttpTransport: "/transport",
};

export const FAULTS: Fault[] = ["throw", "reject", "nonsense"];

type Faults = Record<string, Fault>;

export async function startSupplied() {
  const entry = await bundleForHost(new URL("../workers/supplied/index.ts", import.meta.url));
  const objects = { SESSION: "Session", DIRECTORY: "Directory" };
  const server = await startServer({ entry, vars: {}, objects });
  after(async () => {
    await server.stop();
    assert.doesNotMatch(server.logs, /panicked|RuntimeError/);
  });
  const backstage = async (act: string, ...args: unknown[]): Promise<Json> =>
    (await new Client(server.url).post(`/backstage/${act}`, args)).body;

  return {
    server,
    backstage,
    reported: (pattern: RegExp) => until(() => pattern.test(server.logs)),
    session(mount = "") {
      const name = randomUUID();
      const access = { token: "let-me-in", headers: { "x-session": name } };
      /** Sets how the session behaves, and gives its calls and how many listeners it has. */
      const inside = (changes: object = {}, faults: Faults = {}) =>
        backstage("session", name, changes, faults);
      return Object.assign(new Client(server.url + mount, access), { name, inside });
    },
    /** A caller with a store of its own. */
    user(mount = "", caller?: { tenantId?: string; actorId?: string }) {
      const user = new User(server.url + mount, { id: randomUUID() } as Conversation, caller);
      /** Sets how the store behaves, and gives its calls. */
      const inside = (changes: object = {}, faults: Faults = {}): Promise<Json[][]> =>
        backstage("store", user.caller.actorId, changes, faults);
      return Object.assign(user, { inside });
    },
  };
}
