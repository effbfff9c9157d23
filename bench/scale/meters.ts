// What a quota and a budget cost, and how many claims one key can take.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Json } from "../../tests/support/client.ts";
import type { Subject } from "../subject.ts";
import { SHORT } from "./script.ts";
import { type Bench, compare, cpuOf, FLAT, print } from "./table.ts";
import { rpc, turn, WAYS } from "./ways.ts";

const AT_ONCE = 32;

async function claimsASecond(subject: Subject, count: number): Promise<number> {
  let left = count;
  const client = async () => {
    while (left-- > 0) assert(((await subject.post("/claim", {}, {})) as Json).Granted);
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: AT_ONCE }, client));
  return (1000 * count) / (performance.now() - began);
}

async function costs(bench: Bench, subject: Subject): Promise<[string, number][]> {
  const [{ client }, times] = [subject, bench.sized(200)];
  const pay = async () => {
    const call = { name: "pay", arguments: { order: randomUUID() } };
    assert.match(await (await rpc(client, "/mcp", "tools/call", call)).text(), /Paid/);
  };
  const all: [string, number][] = [["A write, MCP", await cpuOf(subject, times, pay)]];
  for (const [name, way] of Object.entries(WAYS)) {
    let turns = 0;
    const [stem, perSession] = [randomUUID(), 20];
    const next = () => turn(way, client, `${stem}-${Math.floor(turns++ / perSession)}`, SHORT);
    all.push([`A turn of ${perSession}, ${name}`, await cpuOf(subject, times, next)]);
  }
  return all;
}

export async function meters(bench: Bench): Promise<void> {
  const free = await costs(bench, await bench.agent({ MONEY: "free" }));
  const subject = await bench.agent({ MONEY: "limited" });
  print("CPU ms", "unlimited", "limited");
  for (const [index, [label, cost]] of (await costs(bench, subject)).entries()) {
    compare(bench, label, [free[index][1], cost], FLAT);
  }
  const sample = bench.sized(5000);
  await claimsASecond(subject, sample);
  const few = await claimsASecond(subject, sample);
  await claimsASecond(subject, 18 * sample);
  print("With this many in the window", `${2 * sample}`, `${20 * sample}`);
  const many = await claimsASecond(subject, sample);
  print("Claims a second on one key", few, many);
  if (few / many > FLAT) bench.miss("claims on a busy key");
}
