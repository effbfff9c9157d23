// The same work, when much is stored and when a tenth of that is.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Json } from "../../tests/support/client.ts";
import type { Subject } from "../subject.ts";
import { SHORT } from "./script.ts";
import { type Bench, compare, cpuOf, FLAT, LINEAR, print } from "./table.ts";
import { rpc, turn, WAYS, type Way } from "./ways.ts";

type Work = [label: string, times: number, most: number, work: () => Promise<unknown>];

async function get(client: Client, path: string): Promise<Json> {
  const { status, body } = await client.get(path);
  assert.equal(status, 200, path);
  return body;
}

const turns = (client: Client, label: string, session: () => string, ways: Record<string, Way>) =>
  Object.entries(ways).map(
    ([name, way]): Work => [
      `${label}, ${name}`,
      60,
      FLAT,
      () => turn(way, client, session(), SHORT),
    ],
  );

const costsOf = async (bench: Bench, subject: Subject, works: Work[]): Promise<number[]> => {
  const costs: number[] = [];
  for (const [, times, , work] of works) costs.push(await cpuOf(subject, bench.sized(times), work));
  return costs;
};

function report(bench: Bench, works: Work[], [few, many]: number[][]): void {
  for (const [at, [label, , most]] of works.entries())
    compare(bench, label, [few[at], many[at]], most);
}

export async function history(bench: Bench): Promise<void> {
  // A small window keeps what the model is sent the same in both.
  const subject = await bench.agent({ WINDOW: "2000" });
  const { client } = subject;
  const { mcp: _, ...ways } = WAYS;
  const works = (name: string): Work[] => [
    ["Status", 300, FLAT, () => get(client, `/sessions/${name}/executing`)],
    ["The last 50 messages", 100, FLAT, () => get(client, `/sessions/${name}/messages?limit=50`)],
    ["All messages", 3, LINEAR, () => get(client, `/sessions/${name}/messages`)],
    ["All messages, chat", 3, LINEAR, () => get(client, `/chat/${name}/messages`)],
    ...turns(client, "A turn", () => name, ways),
  ];
  const sizes = { few: bench.sized(1000), many: bench.sized(10_000) };
  for (const [name, messages] of Object.entries(sizes)) {
    for (let sent = 0; sent < messages; sent += 2) await turn(WAYS.chat, client, name, SHORT);
  }

  print("CPU ms in a session with this many messages", `${sizes.few}`, `${sizes.many}`, "growth");
  const [waking, costs]: [number[], number[][]] = [[], []];
  for (const name of Object.keys(sizes)) {
    await subject.server.restart();
    await turn(WAYS.submit, client, randomUUID(), SHORT);
    waking.push(await subject.cpuMs(() => get(client, `/sessions/${name}/executing`)));
    costs.push(await costsOf(bench, subject, works(name)));
  }
  // One sample each is too few to judge. The rows that waking reads are held flat by a test.
  compare(bench, "Waking", waking, Number.POSITIVE_INFINITY);
  report(bench, works(""), costs);
}

const AT_ONCE = 8;
const WATCHDOG_MS = 30_000;

export async function sessions(bench: Bench): Promise<void> {
  const subjects = [await bench.agent(), await bench.agent()];
  const sizes = [bench.sized(1000), bench.sized(10_000)];
  const memory: number[] = [];
  for (const [at, { client }] of subjects.entries()) {
    for (let tenth = 0; tenth < 10; tenth++) {
      let left = sizes[at] / 10;
      const visit = async () => {
        while (left-- > 0) await turn(WAYS.a2a, client, randomUUID(), SHORT);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, visit));
      memory[tenth] = await get(client, "/wasm");
    }
  }
  const shown = [0, 2, 4, 7, 9];
  print("After this many short sessions", ...shown.map((it) => `${(sizes[1] * (it + 1)) / 10}`));
  print("Wasm memory, MiB", ...shown.map((it) => memory[it]));
  if (memory[9] > memory[4] * 1.25) bench.miss("Wasm memory levels off");

  const works = ({ client }: Subject): Work[] => [
    ["The first page of sessions", 100, FLAT, () => get(client, "/sessions")],
    ["The first page of tasks, a2a", 100, FLAT, () => listTasks(client)],
    ...turns(client, "A new session", randomUUID, WAYS),
  ];
  const costs: number[][] = [];
  // So that no idle session's memory is charged to what follows, nor its watchdog, which is stored.
  await sleep(WATCHDOG_MS + 5000);
  for (const { server } of subjects) await server.restart();
  for (const subject of subjects) costs.push(await costsOf(bench, subject, works(subject)));
  print("CPU ms in a tenant with this many sessions", ...sizes.map(String), "growth");
  report(bench, works(subjects[0]), costs);
}

async function listTasks(client: Client): Promise<void> {
  const body: Json = await (await rpc(client, "/a2a", "ListTasks", {})).json();
  assert(body.result.tasks.length > 0);
}
