// One turn, through each interface, with a large input and with a tenth of it.

import { randomUUID } from "node:crypto";
import { type Order, SHORT } from "./script.ts";
import { type Bench, compare, cpuOf, LINEAR, print } from "./table.ts";
import { turn, WAYS, type Way } from "./ways.ts";

interface Input {
  order: Order;
  tools?: number;
  readers?: number;
  times?: number;
}

const INPUTS: [title: string, full: number, (size: number) => Input][] = [
  ["16 tokens of 60 KB", 15_000, (repeats) => ({ order: { tokens: 16, repeats } })],
  ["4,000 non-Latin tokens", 4000, (tokens) => ({ order: { tokens, script: "other" } })],
  ["100 tools", 100, (tools) => ({ order: SHORT, tools, times: 40 })],
  ["A tool result of 1 MiB", 2 ** 20, (resultBytes) => ({ order: { ...SHORT, resultBytes } })],
  ["32 readers", 32, (readers) => ({ order: { tokens: 60, everyMs: 12 }, readers, times: 2 })],
];

export async function inputs(bench: Bench): Promise<void> {
  print("CPU ms for a turn in a new session", "a tenth", "all", "growth");
  for (const [title, full, make] of INPUTS) {
    const costs = new Map<string, number[]>();
    for (const size of [Math.round(full / 10), full]) {
      const { order, tools = 1, readers = 1, times = 10 } = make(size);
      const subject = await bench.agent({ TOOLS: `${tools}` });
      for (const [name, way] of Object.entries<Way>(WAYS)) {
        if (readers > 1 && !way.join) continue;
        const work = () => turn(way, subject.client, randomUUID(), order, readers);
        costs.set(name, [
          ...(costs.get(name) ?? []),
          await cpuOf(subject, bench.sized(times), work),
        ]);
      }
      await subject.server.stop();
    }
    for (const [name, pair] of costs) compare(bench, `${title}, ${name}`, pair, LINEAR);
  }
}
