// Many paced streams at once, and how late their tokens are.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Subject } from "../subject.ts";
import { clock, type Order, promptFor } from "./script.ts";
import { type Bench, print } from "./table.ts";
import { read, WAYS } from "./ways.ts";

/** Each stream outlasts the time in which they all start, so all are open at once. */
const ORDER: Order = { tokens: 100, everyMs: 150, stamped: true };
const STARTING_MS = 10_000;

interface Delays {
  /** From the request to the first token. */
  first: number[];
  /** From the model's write to the client's read. */
  later: number[];
  open: number;
  mostOpen: number;
}

/** Throws if a token is lost, repeated or out of order. */
async function stream({ client, peer }: Subject, order: Order, delays: Delays): Promise<void> {
  const asked = clock();
  let [next, completed] = [0, false];
  await read(await WAYS.submit.ask(client, randomUUID(), promptFor(order)), (event) => {
    const now = clock();
    completed ||= peer.completes?.(event) ?? false;
    for (const [, index, left] of peer.textOf?.(event).matchAll(/(\d+)@([\d.]+);/g) ?? []) {
      assert.equal(Number(index), next++, `${peer.name} lost or reordered a token`);
      if (next > 1) delays.later.push(now - Number(left));
      else {
        delays.first.push(now - asked);
        delays.mostOpen = Math.max(delays.mostOpen, ++delays.open);
      }
    }
  });
  delays.open--;
  assert(completed && next === order.tokens, `${peer.name} ended after ${next} tokens`);
}

async function hold(subject: Subject, count: number, order: Order, overMs: number) {
  const delays: Delays = { first: [], later: [], open: 0, mostOpen: 0 };
  const streams = Array.from({ length: count }, async (_, index) => {
    await sleep((index * overMs) / count);
    await stream(subject, order, delays);
  });
  await Promise.all(streams);
  return delays;
}

function percentiles(values: number[]): number[] {
  const sorted = values.toSorted((a, b) => a - b);
  return [0.5, 0.99].map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
}

export async function streams(bench: Bench): Promise<void> {
  const count = bench.sized(500);
  const figures = new Map<string, number[]>();
  print(
    `${count} streams of ${ORDER.tokens} tokens, wall ms`,
    "first p50",
    "p99",
    "later p50",
    "p99",
    "at once",
  );
  for await (const subject of bench.peers()) {
    await hold(subject, bench.sized(100), { ...ORDER, tokens: 20, everyMs: 5 }, 1000);
    const delays = await hold(subject, count, ORDER, STARTING_MS).catch((error) => {
      if (subject.peer.name === "stayline") throw error;
      print(subject.peer.name, `did not hold them: ${error.message}`);
    });
    if (!delays) continue;
    const { first, later, mostOpen } = delays;
    const row = [first, later].flatMap(percentiles);
    figures.set(subject.peer.name, row);
    print(subject.peer.name, ...row, `${mostOpen}`);
  }
  const floor = figures.get("floor") ?? [];
  for (const [name, row] of figures) {
    if (row !== floor) print(`${name}, less the floor`, ...row.map((ms, at) => ms - floor[at]));
  }
}
