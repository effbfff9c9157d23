// What a test does from inside the Worker: the host's own calls, and a tap on the directories.

import type { Agent, AgentAs, Caller } from "stayline";
import { service } from "./service.ts";

interface State {
  id: { name: string };
  storage: { sql: { exec(...query: unknown[]): { rowsRead: number } } };
}

interface Env {
  DIRECTORY: { getByName(name: string): { fetch: typeof fetch } };
}

/** Local objects share one isolate, so this counts for every directory. */
let rowsRead = 0;

export const tapped = (Directory: Agent["Directory"]): Agent["Directory"] =>
  class extends Directory {
    readonly #name: string;
    /** A cursor's count grows as it is read, so they are added up after each call. */
    readonly #cursors: { rowsRead: number }[] = [];

    constructor(state: unknown, env: unknown) {
      super(state, env);
      const { id, storage } = state as State;
      const exec = storage.sql.exec.bind(storage.sql);
      storage.sql.exec = (...query) => {
        const cursor = exec(...query);
        this.#cursors.push(cursor);
        return cursor;
      };
      this.#name = id.name;
    }

    override async fetch(request: Request): Promise<Response> {
      const call = await request.text();
      if (!request.headers.has("x-replayed")) {
        await service("directory", {}, { name: this.#name, call });
      }
      const response = await super.fetch(new Request(request.url, { method: "POST", body: call }));
      for (const cursor of this.#cursors.splice(0)) rowsRead += cursor.rowsRead;
      return response;
    }
  };

const acts = (agent: Agent, env: Env): Record<string, (...args: never[]) => unknown> => ({
  async as(caller: Caller, method: keyof AgentAs, ...args: [never, never]) {
    const host = agent.as(env, caller);
    if (method !== "fetch") return host[method](...args);
    const response = await host.fetch(new Request(...args));
    return { status: response.status, body: await response.json() };
  },
  eraseTenant: (tenantId: string) => agent.eraseTenant(env, tenantId),
  /** Hands calls that the tap captured to a directory. */
  async replay(name: string, calls: string[]) {
    for (const body of calls) {
      const init = { method: "POST", body, headers: { "x-replayed": "1" } };
      const response = await env.DIRECTORY.getByName(name).fetch("http://object/", init);
      const answer = await response.text();
      if (!response.ok) throw new Error(answer);
    }
  },
  rowsRead: () => rowsRead,
});

export async function backstage(agent: Agent, request: Request, env: Env): Promise<Response> {
  const act = acts(agent, env)[request.headers.get("x-backstage") ?? ""];
  try {
    return Response.json({ value: await act(...((await request.json()) as never[])) });
  } catch (error) {
    const { name, message } = error as Error;
    return Response.json({ thrown: { ...(error as object), name, message } });
  }
}
