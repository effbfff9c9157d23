// A server under a cap on memory, with a tenant that has no part in the load.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { answerOf, Client, type Json } from "../support/client.ts";
import { bundleForHost, startServer } from "../support/hosts.ts";
import {
  type ChatRequest,
  type Reply,
  type Step,
  startModel,
  text,
  textOf,
  toolCalls,
} from "../support/model.ts";

export const MIB = 2 ** 20;
const CAP = 64 * MIB;
/** Past either cap the process dies. Together they are a Worker's 128 MB. */
const V8_FLAGS = [`--wasm-max-mem-pages=${CAP / 2 ** 16}`, "--max-old-space-size=64"];
const RECEIPT = "Your order is paid, and it will leave us today.";

const entry = bundleForHost(new URL("../workers/heavy.ts", import.meta.url));

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** Holds replies until `count` are held, or no more come: the server makes the rest wait. */
export function gathering(count: number): Step & { most: number } {
  let [held, gate, timer] = [0, Promise.withResolvers<void>(), setTimeout(() => {})];
  function open() {
    gate.resolve();
    [count, held, gate] = [count - held, 0, Promise.withResolvers()];
  }
  function step() {
    const { promise } = gate;
    step.most = Math.max(step.most, ++held);
    clearTimeout(timer);
    if (held >= count) open();
    else timer = setTimeout(open, 1500);
    return promise;
  }
  step.most = 0;
  return step;
}

/** Reads a body without keeping it, asserts that it says "Done.", and gives its length. */
export async function skim({ body }: Response): Promise<number> {
  let [bytes, isDone, end] = [0, false, Buffer.alloc(0)];
  for await (const chunk of body ?? []) {
    const text = Buffer.concat([end, chunk]);
    [bytes, end] = [bytes + chunk.length, text.subarray(-300)];
    isDone ||= text.includes("Done.");
  }
  assert(isDone, `it ends in ${end}`);
  return bytes;
}

/** `respond` answers the load's model calls, apart from those for a summary. */
export async function startCapped(t: TestContext, respond: (request: ChatRequest) => Reply) {
  const model = await startModel((request) => {
    const [first, last] = [
      request.messages.find((it) => it.role === "user"),
      request.messages.at(-1),
    ];
    if (!request.tools) return "The gist.";
    if (!textOf(first).startsWith("Pay ")) return respond(request);
    if (last?.role === "tool") return text(RECEIPT, { everyMs: 2 });
    return toolCalls({ name: "pay", args: { order: textOf(last) } });
  });
  const server = await startServer({
    entry: await entry,
    vars: { MODEL_URL: model.url },
    objects: { SESSION: "Session", DIRECTORY: "Directory" },
    v8Flags: [...V8_FLAGS, "--expose-gc"],
  });
  t.after(() => Promise.all([server.stop(), model.stop()]));
  let refusals = 0;

  const client = (tenantId: string, actorId: string, session?: string) =>
    new Client(server.url, {
      token: JSON.stringify({ tenantId, actorId }),
      session,
      timeoutMs: 280_000,
    });
  const measure = async (): Promise<Json> => (await fetch(`${server.url}/measure`)).json();

  /** Sends a request again for as long as it is refused for now, as a client would. */
  async function persist(send: () => Promise<Response>): Promise<Response> {
    for (;;) {
      const response = await send();
      if (response.ok) return response;
      const { code }: Json = await response.json();
      assert.match(`${response.status} ${code}`, /^(429 memory_share|503 memory_full)$/);
      refusals++;
      await sleep(1000 * Number(response.headers.get("retry-after")));
    }
  }

  /** Pays, streams and reads its history until `isOver`, and is never refused. */
  async function bystand(isOver: () => boolean): Promise<number[]> {
    const [before, took] = [(await measure()).payments, [] as number[]];
    do {
      const [began, session] = [performance.now(), client("other", "ann", randomUUID())];
      assert.equal(answerOf(await session.turn(`Pay ${randomUUID()}`)), RECEIPT);
      assert.equal((await session.messages()).length, 4);
      took.push(performance.now() - began);
      await sleep(100);
    } while (!isOver());
    assert.equal((await measure()).payments - before, took.length);
    return took;
  }

  return {
    server,
    measure,
    persist,
    /** A caller of the tenant that makes the load. With no session, it is for the other routes. */
    caller: (name: string | number, session?: string) => client("busy", `${name}`, session),

    /** Runs a turn, and asserts that it is answered with "Done." */
    async turn(session: Client, prompt: string, fields?: object): Promise<number> {
      const body = JSON.stringify({ prompt, ...fields });
      const response = await persist(() => session.fetch("/submit", { method: "POST", body }));
      return skim(response);
    },

    /** Runs `load` beside the bystander, and reports the memory that it took. */
    async bear(load: () => Promise<unknown>): Promise<void> {
      let isOver = false;
      const loaded = load().finally(() => {
        isOver = true;
      });
      const [took] = await Promise.all([bystand(() => isOver), loaded]).catch((cause) => {
        throw new Error(server.logs.slice(-2000), { cause });
      });
      const { wasm } = await measure();
      const slowest = Math.round(Math.max(...took));
      t.diagnostic(
        `${(wasm / MIB).toFixed(1)} MiB of wasm; ${refusals} refusals; ` +
          `the slowest of the other tenant's ${took.length} turns took ${slowest} ms`,
      );
      assert(wasm <= CAP, `${wasm} bytes of wasm`);
      assert.doesNotMatch(server.logs, /panicked|RuntimeError/);
    },
  };
}

export type Capped = Awaited<ReturnType<typeof startCapped>>;
