import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { flagsOrExit } from "../flags.ts";
import { CHAT_PEERS, type Peer } from "../peers.ts";
import { Subject, varsFor } from "../subject.ts";
import { inputs } from "./inputs.ts";
import { meters } from "./meters.ts";
import { history, sessions } from "./stored.ts";
import { streams } from "./streams.ts";
import type { Bench } from "./table.ts";
import { tracing } from "./tracing.ts";

const PARTS = new Map(Object.entries({ inputs, history, sessions, streams, meters, tracing }));

const USAGE = `Usage: scripts/bench-scale [--size percent] [part...]

  part    ${[...PARTS.keys()].join(", ")}
  --size  how much of the stored data, streams and repeats to use (default 100)

Ten times the input may cost at most 15 times as much, and ten times the stored data at most twice.
Needs Linux, for /proc.`;

function readFlags() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { size: { type: "string", default: "100" }, help: { type: "boolean", short: "h" } },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  if (!/^([1-9]\d?|100)$/.test(values.size)) throw new Error("--size takes a number from 1 to 100");
  const unknown = positionals.find((name) => !PARTS.has(name));
  if (unknown !== undefined) throw new Error(`There is no "${unknown}"`);
  const parts = [...PARTS].filter(
    ([name]) => positionals.length === 0 || positionals.includes(name),
  );
  return { percent: Number(values.size), parts };
}

const flags = flagsOrExit(readFlags, USAGE);

const model = fork(join(import.meta.dirname, "model.ts"));
const [modelUrl] = await once(model, "message");
const [started, missed]: [Subject[], string[]] = [[], []];

async function start(peer: Peer): Promise<Subject> {
  const subject = await Subject.start(peer, "plain", modelUrl);
  started.push(subject);
  return subject;
}

const bench: Bench = {
  sized: (full) => Math.ceil((full * flags.percent) / 100),
  async agent(vars) {
    const subject = await start({ ...CHAT_PEERS[0], worker: "../scale/worker" });
    await subject.server.restart({ vars: { ...varsFor(modelUrl), ...vars } });
    return subject;
  },
  async *peers() {
    for (const peer of CHAT_PEERS) {
      const subject = await start(peer);
      yield subject;
      await subject.server.stop();
    }
  },
  miss: (what) => missed.push(what),
};

console.log(`${availableParallelism()} × ${cpus()[0].model}; ${flags.percent}% of full size`);
for (const [name, part] of flags.parts) {
  console.log(`\n${name}`);
  await part(bench).catch((error) => {
    process.stderr.write(started.at(-1)?.server.logs.slice(-2000) ?? "");
    throw error;
  });
  await Promise.all(started.splice(0).map(({ server }) => server.stop()));
}
if (missed.length > 0) console.log(`\nMissed: ${missed.join("; ")}`);
model.disconnect();
