// What tracing adds to a turn with a write.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { median } from "../report.ts";
import type { Subject } from "../subject.ts";
import { SHORT } from "./script.ts";
import { type Bench, compare, print } from "./table.ts";
import { turn, WAYS, type Way } from "./ways.ts";

const [ROUNDS, CLIENTS, TURNS, MOST] = [5, 32, 10, 1.1];

/** CPU for one turn, with each client in a new session. */
async function round(subject: Subject, way: Way, turns: number): Promise<number> {
  const client = async (session: string) => {
    for (let done = 0; done < turns; done++) {
      await turn(way, subject.client, session, { ...SHORT, pays: randomUUID() });
    }
  };
  const sessions = Array.from({ length: CLIENTS }, () => randomUUID());
  const total = await subject.cpuMs(async () => void (await Promise.all(sessions.map(client))));
  return total / (CLIENTS * turns);
}

export async function tracing(bench: Bench): Promise<void> {
  let posts = 0;
  const collector = createServer((request, response) => {
    posts++;
    request.resume().on("end", () => response.end("{}"));
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  const COLLECTOR = `http://127.0.0.1:${(collector.address() as AddressInfo).port}`;
  const subjects = [
    await bench.agent({ MONEY: "free" }),
    await bench.agent({ MONEY: "free", COLLECTOR }),
  ];
  const turns = bench.sized(TURNS);
  print("CPU ms, a turn with a write", "off", "on");
  for (const [name, way] of Object.entries(WAYS)) {
    const costs: number[][] = [[], []];
    for (const subject of subjects) await round(subject, way, turns);
    posts = 0;
    for (let done = 0; done < ROUNDS; done++) {
      for (const [at, subject] of subjects.entries())
        costs[at].push(await round(subject, way, turns));
    }
    assert.equal(posts, ROUNDS * CLIENTS * turns);
    compare(bench, name, costs.map(median), MOST);
  }
  collector.close().closeAllConnections();
}
