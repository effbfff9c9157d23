// Stayline on the Node host, beside itself on workerd. Figures are medians, and only ratios within
// one run mean anything.

import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { bundleForRuntime, Runtime, type RuntimeName } from "../tests/support/runtime.ts";
import type { Start } from "./measures.ts";
import { CHAT_PEERS } from "./peers.ts";
import { median, show } from "./report.ts";
import { ROWS, type Row } from "./rows.ts";
import { Subject, varsFor } from "./subject.ts";

const { values: flags } = parseArgs({
  options: {
    hosts: { type: "string", default: "workerd,node,deno,bun" },
    // The other rows are about billing and bundles, which only Workers has.
    rows: { type: "string", default: "burst,paced,warm,new,executing,start,memory" },
    rounds: { type: "string", default: "3" },
  },
});

const [stayline] = CHAT_PEERS;
const entry = await bundleForRuntime(new URL("workers/stayline.js", import.meta.url), {
  alias: { stayline: join(import.meta.dirname, "../dist") },
  define: { LIMITS: "{}" },
});
const model = fork(join(import.meta.dirname, "model.ts"));
const [modelUrl] = await once(model, "message");

async function startOn(host: string): Promise<Subject> {
  if (host === "workerd") return Subject.start(stayline, "plain", modelUrl);
  const options = { entry, objects: stayline.objects, vars: varsFor(modelUrl) };
  return new Subject(stayline, await Runtime.start(host as RuntimeName, options));
}

/** Hosts take turns within each round, so that a slow spell of the machine falls on all of them. */
async function sample(row: Row, hosts: string[]): Promise<number[][]> {
  const started: Subject[] = [];
  try {
    const samplers = [];
    for (const host of hosts) {
      const start: Start = async () => started[started.push(await startOn(host)) - 1];
      samplers.push({ take: await row.measure(start, stayline), values: [] as number[] });
    }
    for (let round = 0; round < Number(flags.rounds); round++) {
      for (const { take, values } of samplers) values.push(await take());
    }
    return samplers.map(({ values }) => values);
  } finally {
    await Promise.all(started.map(({ server }) => server.stop()));
  }
}

const hosts = flags.hosts.split(",");
console.log(`${availableParallelism()} × ${cpus()[0].model}; medians of ${flags.rounds} rounds`);
for (const id of flags.rows.split(",")) {
  const row = ROWS.find((row) => row.id === id);
  if (!row) throw new Error(`There is no row "${id}"`);
  const figures = (await sample(row, hosts)).map(median);
  console.log(`\n${row.title} (${id})`);
  for (const [at, figure] of figures.entries()) {
    console.log(
      `  ${hosts[at].padEnd(9)}${show(figure).padStart(7)}  ×${show(figure / figures[0])}`,
    );
  }
}
model.disconnect();
