import { host } from "stayline/node";
import { agent } from "./agent.ts";
import { listen } from "./listen.js";

const { fetch } = await host(agent, { dataDir: process.env.DATA_DIR, env: process.env });
listen(fetch, 0);
