// Inside a Hono app, on Node.

import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { host } from "stayline/node";
import { agent } from "./agent.ts";
import { dataDir, env, port } from "./settings.ts";

const hosted = await host(agent, { dataDir, env });

const app = new Hono();
app.get("/health", (c) => c.text("The app is up"));
app.all("/agent/*", (c) => hosted.fetch(c.req.raw));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`),
);
process.once("SIGTERM", () => hosted.close().then(() => process.exit()));
