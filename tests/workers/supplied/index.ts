// Every embedding API, over sessions and tasks that live in memory.

import { Hono } from "hono";
import * as plain from "stayline";
import * as hono from "stayline/hono";
import type { Json } from "../../support/events.ts";
import { report } from "./faults.ts";
import { ScriptedSession } from "./session.ts";
import { Store } from "./store.ts";

function pool<T>(make: (name: string) => T): (name: string) => T {
  const all = new Map<string, T>();
  return (name) => all.get(name) ?? (all.set(name, make(name)).get(name) as T);
}

const sessionOf = pool((name) => new ScriptedSession(name));
const storeOf = pool(() => new Store());
/** A new wrapper each time. */
const wrapped = (name = "") => sessionOf(name).witness.watch(sessionOf(name));

const routes = {
  admission: { token: "let-me-in" },
  onStreamFailure: report,
  attribution: { driverId: "web", surface: "test" },
};

const transportOf = pool(async (name) => {
  const transport = plain.createHttpTransport({ ...routes, basePath: "/transport" });
  transport.attach(wrapped(name));
  await transport.start();
  return { transport, app: transport.getApp() };
});

/** A task's id begins with its owner, whose store ignores who is asking. */
const holder = (taskId: string) => storeOf(taskId.split("/")[0]).callbacks;

const host: plain.DurableProtocolHost = {
  supervisor: {
    get: ({ taskId }) => holder(taskId).get(taskId),
    cancel: ({ taskId }) => holder(taskId).cancel(taskId),
  },
  admit: (caller, admission) => holder(caller.actorId).admit(caller, admission),
  authorize: (_, task, operation) => holder(task.id).authorize(task, operation),
  wake: (key) => holder(key.taskId).wake(key),
  output: (_, task) => holder(task.id).output(task),
  onError: report,
};

const authenticate = (request: Request, audience = "tests") =>
  audience === "tests"
    ? JSON.parse(atob(request.headers.get("authorization")?.slice(7) ?? btoa("null")))
    : null;

const about = {
  name: "supplied",
  audience: "tests",
  description: "Tasks of its own",
  authenticate,
};
const respond: typeof host.respond = (_, task, answer) => holder(task.id).respond(task, answer);
const inputSchema = {
  type: "object",
  properties: { cents: { type: "integer" } },
  required: ["cents"],
} as const;
const tools = [{ name: "shop.refund", inputSchema }];

const mcpOf = pool((name) =>
  plain.createDurableMCPTaskHandler({
    ...host,
    ...about,
    tools,
    pollIntervalMs: 25,
    ...(name !== "deaf" && { respond }),
  }),
);

const mount = (fetcher: { fetch(request: Request): Promise<Response> }) => (c: Json) =>
  fetcher.fetch(c.req.raw);
const a2a = plain.createDurableA2AHandler({ ...host, ...about, respond });
const router = plain.createDurableTaskRouter({
  ...host,
  authenticate: (request) => authenticate(request),
  basePath: "/tasks",
  records: { events: ({ taskId }, _, after) => holder(taskId).events(taskId, after) },
});

/** What a test may do behind the routes. */
const backstage: Record<string, (name: string, ...args: Json[]) => unknown> = {
  session(name, changes = {}, faults = {}) {
    const { witness, listeners } = Object.assign(sessionOf(name), changes);
    witness.faults = faults;
    return { calls: witness.calls, listeners: listeners.length };
  },
  store(name, changes = {}, faults = {}) {
    const { witness } = Object.assign(storeOf(name), changes);
    witness.faults = faults;
    return witness.calls;
  },
  say: (name) => sessionOf(name).emit("text_delta", "Still there?"),
  change: (id, changes) => storeOf(id.split("/")[0]).change(id, changes),
  stop: async (name) => (await transportOf(name)).transport.stop(),
  close: async (name) => (await mcpOf(name)).close(),
};

const named = (request: Request) => request.headers.get("x-session") ?? "";

const app = new Hono()
  .post("/backstage/:act", async (c) => {
    const [name, ...args] = (await c.req.json()) as Json[];
    return Response.json((await backstage[c.req.param("act")](name, ...args)) ?? null);
  })
  .route(
    "/hono",
    hono.createAgentRoutes({
      ...routes,
      sessionFactory: (c) => wrapped(c.req.header("x-session")),
    }),
  )
  .get("/hono/own", (c) => c.json("The app's own"))
  .all("/transport/*", async (c) => (await transportOf(named(c.req.raw))).app.fetch(c.req.raw))
  .all("/tasks/*", mount(router))
  .all("/:name/mcp", async (c) => (await mcpOf(c.req.param("name"))).fetch(c.req.raw))
  .all("/mcp", async (c) => (await mcpOf("")).fetch(c.req.raw))
  .all("/a2a/*", mount(a2a))
  .all("/.well-known/*", mount(a2a))
  .all(
    "*",
    mount(
      plain.createAgentRoutes({
        ...routes,
        sessionFactory: async (request) => wrapped(named(request)),
      }),
    ),
  );

/** On Workers, requests can share a turn only inside an object. */
export class Session {
  fetch = (request: Request) => app.fetch(request);
}

export { Session as Directory };

export default {
  fetch: (request: Request, env: Json) =>
    navigator.userAgent === "Cloudflare-Workers"
      ? env.SESSION.getByName("only").fetch(request)
      : app.fetch(request),
};
