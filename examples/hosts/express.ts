// Inside an Express app.

import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { host } from "stayline/node";
import { agent } from "./agent.ts";
import { dataDir, env, port } from "./settings.ts";

const hosted = await host(agent, { dataDir, env });

const app = express();
// Before any body parser, which would use the body up. `app.use` would strip the path.
app.all("/agent/*path", getRequestListener(hosted.fetch));
app.use(express.json());
app.get("/health", (_, response) => response.send("The app is up"));

const server = app.listen(port, "127.0.0.1", () =>
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
process.once("SIGTERM", () => hosted.close().then(() => process.exit()));
