import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { flagsOrExit } from "./flags.ts";
import { CHAT_PEERS, PEER_NAMES, type Peer } from "./peers.ts";
import { report, type Samples } from "./report.ts";
import { ROWS, type Row } from "./rows.ts";
import { Subject } from "./subject.ts";

const USAGE = `Usage: scripts/bench [--rows a,b] [--peers a,b] [--rounds n] [--check]

  --rows    ${ROWS.map(({ id }) => id).join(", ")}
  --peers   ${PEER_NAMES.join(", ")}
  --rounds  samples of each peer, taken in turn (default 3)
  --check   fail if a target is missed

Figures are medians. Only ratios within one run mean anything. Needs Linux, for /proc.`;

function readFlags() {
  const { values } = parseArgs({
    options: {
      rows: { type: "string" },
      peers: { type: "string" },
      rounds: { type: "string", default: "3" },
      check: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  if (!/^[1-9]\d*$/.test(values.rounds)) throw new Error("--rounds takes a number from 1 up");
  return {
    rows: choose(ROWS, values.rows, ({ id }) => id),
    peers: choose([...PEER_NAMES], values.peers, String),
    rounds: Number(values.rounds),
    check: values.check,
  };
}

function choose<T>(all: T[], list: string | undefined, nameOf: (item: T) => string): T[] {
  const names = list?.split(",") ?? all.map(nameOf);
  const unknown = names.find((name) => !all.map(nameOf).includes(name));
  if (unknown !== undefined) throw new Error(`There is no "${unknown}"`);
  return all.filter((item) => names.includes(nameOf(item)));
}

/** Peers take turns within each round, so that a slow spell of the machine falls on all of them. */
async function run(row: Row, peers: Peer[], rounds: number, modelUrl: string): Promise<Samples> {
  const started: Subject[] = [];
  try {
    const samplers = [];
    for (const peer of peers) {
      const take = await row.measure(async (kind) => {
        const subject = await Subject.start(peer, kind, modelUrl);
        started.push(subject);
        return subject;
      }, peer);
      samplers.push({ name: peer.name, take, values: [] as number[] });
    }
    for (let round = 0; round < (row.once ? 1 : rounds); round++) {
      for (const { take, values } of samplers) values.push(await take());
    }
    return new Map(samplers.map(({ name, values }) => [name, values]));
  } catch (error) {
    for (const { server } of started) process.stderr.write(server.logs.slice(-2000));
    throw error;
  } finally {
    await Promise.all(started.map(({ server }) => server.stop()));
  }
}

const flags = flagsOrExit(readFlags, USAGE);

const model = fork(join(import.meta.dirname, "model.ts"));
const [modelUrl] = await once(model, "message");
console.log(`${availableParallelism()} × ${cpus()[0].model}; medians of ${flags.rounds} rounds`);
const missed = [];
for (const row of flags.rows) {
  const peers = (row.peers ?? CHAT_PEERS).filter(({ name }) => flags.peers.includes(name));
  if (!report(row, await run(row, peers, flags.rounds, modelUrl))) missed.push(row.id);
}
if (missed.length > 0) console.log(`\nMissed: ${missed.join(", ")}`);
if (missed.length > 0 && flags.check) process.exitCode = 1;
model.disconnect();
