// Test hooks inside the Worker: `agent.as` calls, and interception of calls to directories.

import type { Agent, AgentAs, Caller } from "stayline";
import { fromBase64, sha256 } from "../files/inside.ts";
import { service } from "./service.ts";

interface Cursor {
  rowsRead: number;
  rowsWritten: number;
}

interface State {
  id: { name: string };
  storage: { sql: { exec(...query: unknown[]): Cursor }; setAlarm(at: number | Date): unknown };
}

interface Namespace {
  getByName(name: string): { fetch: typeof fetch };
  idFromName(name: string): unknown;
}

interface Bucket {
  list(options: { cursor?: string }): Promise<{ objects: { key: string }[]; cursor?: string }>;
}

type Kind = "Session" | "Directory";
type Binding = "SESSION" | "DIRECTORY";
type Env = Record<Binding, Namespace> & { FILES: Bucket };

/** Local objects share one isolate. A cursor's count grows as it is read. */
const reads: { kind: Kind; name: string; cursor: Cursor }[] = [];
/** An object is here once for each time that it was put in memory. */
const loads: string[] = [];
let alarmsRung = 0;
/** `lastRung` is when that object's alarm last began to ring, or 0. */
const alarmsSet: { name: string; at: number; lastRung: number }[] = [];

function countRows(kind: Kind, state: unknown): void {
  const { id, storage } = state as State;
  loads.push(id.name);
  const { sql } = storage;
  const exec = sql.exec.bind(sql);
  sql.exec = (...query) => {
    const cursor = exec(...query);
    reads.push({ kind, name: id.name, cursor });
    return cursor;
  };
}

export const counted = (Session: Agent["Session"]): Agent["Session"] =>
  class extends Session {
    #lastRung = 0;

    constructor(state: unknown, env: unknown) {
      super(state, env);
      countRows("Session", state);
      const { id, storage } = state as State;
      const setAlarm = storage.setAlarm.bind(storage);
      storage.setAlarm = (at) => {
        alarmsSet.push({ name: id.name, at: Number(at), lastRung: this.#lastRung });
        return setAlarm(at);
      };
    }

    override alarm() {
      alarmsRung++;
      this.#lastRung = Date.now();
      return super.alarm();
    }
  };

export const tapped = (Directory: Agent["Directory"]): Agent["Directory"] =>
  class extends Directory {
    readonly #name: string;

    constructor(state: unknown, env: unknown) {
      super(state, env);
      countRows("Directory", state);
      this.#name = (state as State).id.name;
    }

    override async fetch(request: Request): Promise<Response> {
      if (request.headers.has("upgrade")) return super.fetch(request);
      const call = await request.text();
      if (!request.headers.has("x-replayed")) {
        await service("directory", {}, { name: this.#name, call });
      }
      return super.fetch(new Request(request.url, { method: "POST", body: call }));
    }
  };

let writes = 0;

export const freezing = (Base: Agent["Session"], limit?: number): Agent["Session"] =>
  limit === undefined
    ? Base
    : class extends Base {
        constructor(state: unknown, env: unknown) {
          super(state, env);
          const { sql } = (state as State).storage;
          const exec = sql.exec.bind(sql);
          sql.exec = (...query) => {
            const cursor = exec(...query);
            if (`${query[0]}`.startsWith("SELECT") || ++writes < Number(limit)) return cursor;
            console.log("Frozen");
            for (;;);
          };
        }
      };

/** Turns what `blob` of `files/fixture.ts` made into a `File`, or a `Blob` if it has no name. */
export function revive<T>(value: T): T | Blob {
  const { base64, name, type } = Object(value);
  if (typeof base64 !== "string") return value;
  const bytes = [fromBase64(base64)];
  return name ? new File(bytes, name, { type }) : new Blob(bytes, { type });
}

const acts = (agent: Agent, env: Env): Record<string, (...args: never[]) => unknown> => ({
  async as(caller: Caller, method: keyof AgentAs, ...args: [never, never]) {
    const host = agent.as(env, caller);
    if (method === "download") {
      const response = await host.download(...args);
      const { status, headers } = response;
      return { status, headers: Object.fromEntries(headers), sha256: await sha256(response) };
    }
    if (method !== "fetch") return host[method](...args);
    const response = await host.fetch(new Request(...args));
    return { status: response.status, body: await response.json() };
  },
  decideFrom: (surface: string, caller: Caller, id: string, decision: never) =>
    agent.as(env, caller, { surface }).decide(id, decision),
  eraseTenant: (tenantId: string) => agent.eraseTenant(env, tenantId),
  /** Hands calls that the tap captured to a directory, and gives its answers. */
  async replay(name: string, calls: string[]) {
    const answers: unknown[] = [];
    for (const body of calls) {
      const init = { method: "POST", body, headers: { "x-replayed": "1" } };
      const response = await env.DIRECTORY.getByName(name).fetch("http://object/", init);
      const answer = await response.text();
      if (!response.ok) throw new Error(answer);
      answers.push(JSON.parse(answer));
    }
    return answers;
  },
  /** By the objects whose names hold `part`, since any other may have an alarm ring meanwhile. */
  rowsRead: (kind: Kind, part = "") =>
    reads
      .filter((it) => it.kind === kind && it.name.includes(part))
      .reduce((sum, { cursor }) => sum + cursor.rowsRead, 0),
  rowsWritten: () => reads.reduce((sum, { cursor }) => sum + cursor.rowsWritten, 0),
  async bucketKeys() {
    const keys: string[] = [];
    let cursor: string | undefined;
    do {
      const page = await env.FILES.list({ cursor });
      keys.push(...page.objects.map(({ key }) => key));
      cursor = page.cursor;
    } while (cursor);
    return keys;
  },
  loads: (name: string) => loads.filter((it) => it === name).length,
  loaded: (part: string) => [...new Set(loads.filter((it) => it.includes(part)))],
  alarmsRung: () => alarmsRung,
  alarmsSet: (part = "") => alarmsSet.filter(({ name }) => name.includes(part)),
  /** workerd names an object's file after this. */
  objectId: (binding: Binding, name: string) => `${env[binding].idFromName(name)}`,
});

export async function backstage(agent: Agent, request: Request, env: Env): Promise<Response> {
  const act = acts(agent, env)[request.headers.get("x-backstage") ?? ""];
  try {
    const args: never[] = JSON.parse(await request.text(), (_, value) => revive(value));
    return Response.json({ value: await act(...args) });
  } catch (error) {
    const { name, message } = error as Error;
    return Response.json({ thrown: { ...(error as object), name, message } });
  }
}
