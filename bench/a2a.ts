// The A2A rows, over JSON-RPC. Each call throws unless the whole answer arrived.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import type { Json } from "../tests/support/client.ts";
import { ANSWERS, type Prompt } from "./answers.ts";
import { callCpu, callRows, type Measure, type Start } from "./measures.ts";
import type { Peer } from "./peers.ts";
import type { Row } from "./rows.ts";
import type { Subject } from "./subject.ts";

const STAYLINE: Peer = {
  name: "stayline",
  worker: "stayline-a2a",
  objects: { SESSION: "Session", DIRECTORY: "Directory" },
};
/** The SDK's listing needs `Buffer`. */
const SDK: Peer = { name: "sdk", worker: "sdk-a2a", objects: {}, nodejsCompat: true };
const BOTH = [STAYLINE, SDK];
const STREAMERS: Peer[] = [...BOTH, { ...SDK, name: "tuned", worker: "tuned-a2a" }];

function request(subject: Subject, method: string, params: object): Promise<Response> {
  return subject.client.fetch("/a2a", {
    method: "POST",
    headers: { "content-type": "application/json", "a2a-version": "1.0" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
}

async function call(subject: Subject, method: string, params: object): Promise<Json> {
  const body: Json = await (await request(subject, method, params)).json();
  assert(body.result, `${subject.peer.name} answered ${JSON.stringify(body)}`);
  return body.result;
}

const saying = (text: Prompt, contextId?: string) => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", contextId, parts: [{ text }] },
});

function assertAnswered({ status, artifacts }: Json, prompt: Prompt): void {
  const text = artifacts.flatMap(({ parts }: Json) => parts.map((part: Json) => part.text));
  assert.equal(status.state, "TASK_STATE_COMPLETED");
  assert.equal(text.join(""), ANSWERS[prompt].tokens.join(""));
}

async function send(subject: Subject, contextId?: string): Promise<Json> {
  const { task } = await call(subject, "SendMessage", saying("short", contextId));
  assertAnswered(task, "short");
  return task;
}

const stream = (prompt: Prompt, contextId?: string) => async (subject: Subject) => {
  const response = await request(subject, "SendStreamingMessage", saying(prompt, contextId));
  const events: Json[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data).result) });
  parser.feed(await response.text());
  const artifacts = events.flatMap((it) => it.task?.artifacts ?? it.artifactUpdate?.artifact ?? []);
  const last = events.at(-1);
  assertAnswered({ status: (last.statusUpdate ?? last.task).status, artifacts }, prompt);
};

const get: Measure = async (start, peer) => {
  const subject = await start("plain");
  const { id } = await send(subject);
  const read = async () => assertAnswered(await call(subject, "GetTask", { id }), "short");
  return callCpu(read, 50)(async () => subject, peer);
};

const TASKS_PER_CONTEXT = 20;

/** CPU milliseconds for the first page of a caller who has `count` tasks. */
const firstPage =
  (count: number): Measure =>
  async (start, peer) => {
    const subject = await filled(start, count);
    const list = async () => {
      const { tasks, totalSize } = await call(subject, "ListTasks", { historyLength: 0 });
      assert.deepEqual([tasks.length, totalSize], [50, count]);
    };
    return callCpu(list, 10)(async () => subject, peer);
  };

async function filled(start: Start, count: number): Promise<Subject> {
  const subject = await start("plain");
  let contexts = count / TASKS_PER_CONTEXT;
  const fill = async () => {
    while (contexts-- > 0) {
      const { contextId } = await send(subject);
      for (let sent = 1; sent < TASKS_PER_CONTEXT; sent++) await send(subject, contextId);
    }
  };
  await Promise.all(Array.from({ length: 16 }, fill));
  // So that no idle session's alarm or memory is charged to the listing.
  if (subject.peer === STAYLINE) await subject.server.restart();
  return subject;
}

const pageGrowth: Measure = async (start, peer) => {
  const [many, few] = [await firstPage(10_000)(start, peer), await firstPage(100)(start, peer)];
  return async () => (await many()) / (await few());
};

const halfOfSdk: Pick<Row, "target" | "limit"> = {
  target: "≤ sdk ÷ 2",
  limit: ({ sdk }) => sdk / 2,
};

export const A2A_ROWS: Row[] = [
  {
    id: "a2a-stream",
    title: "A2A stream of 400 tokens at once in a new context, CPU ms",
    measure: callCpu(stream("long"), 1),
    peers: STREAMERS,
    ...halfOfSdk,
  },
  {
    id: "a2a-paced",
    title: "A2A stream of 400 tokens 12 ms apart in a new context, CPU ms",
    measure: callCpu(stream("paced"), 1),
    peers: STREAMERS,
    ...halfOfSdk,
  },
  {
    id: "a2a-send",
    title: "A2A blocking send of 5 tokens in a new context, CPU ms",
    measure: callCpu(send, 3),
    peers: BOTH,
  },
  { id: "a2a-get", title: "A2A get of a finished task, CPU ms", measure: get, peers: BOTH },
  {
    id: "a2a-page",
    title: "A2A first page of 100 tasks, CPU ms",
    measure: firstPage(100),
    peers: BOTH,
  },
  {
    id: "a2a-growth",
    title: "A2A first page of 10,000 tasks, as a multiple of that of 100",
    measure: pageGrowth,
    peers: BOTH,
    target: "≤ 2",
    limit: () => 2,
  },
  {
    id: "a2a-rows-first",
    title: "Billed rows, A2A 400-token turn in a new context",
    measure: callRows(stream("long")),
    peers: [STAYLINE],
    once: true,
  },
  {
    id: "a2a-rows-next",
    title: "Billed rows, A2A 400-token turn in a context that has idled",
    measure: callRows(stream("long", "kept")),
    peers: [STAYLINE],
    once: true,
  },
];
