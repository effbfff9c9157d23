// Hosts a Worker's exports.

import { host } from "stayline/node";
import * as worker from "worker";
import { folderBucket } from "./bucket.js";
import { obey } from "./control.js";
import { listen } from "./listen.js";

const { port, dataDir, vars, objects, buckets = {} } = JSON.parse(process.env.SERVER);
const bindingOf = (type) => Object.keys(objects).find((name) => objects[name] === type);
const bindings = { session: bindingOf("Session"), directory: bindingOf("Directory") };
const agent = { ...worker, ...worker.default, basePath: "", bindings };
const env = { ...vars };
for (const [name, folder] of Object.entries(buckets)) env[name] = folderBucket(folder);
const hosted = await host(agent, { dataDir, env });

void obey(hosted, listen(hosted.fetch, port));
