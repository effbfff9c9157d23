import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { Client } from "../tests/support/client.ts";
import type { Runtime } from "../tests/support/runtime.ts";
import { until } from "../tests/support/until.ts";
import { Workerd } from "../tests/support/workerd.ts";
import { ANSWERS, type Prompt } from "./answers.ts";
import { type Build, build, type Peer } from "./peers.ts";
import { cpuMs } from "./usage.ts";

const TOKEN = randomUUID();

export function varsFor(modelUrl: string): Record<string, string> {
  return { TOKEN, MODEL_URL: modelUrl, MODEL_KEY: "scripted", MODEL: "scripted" };
}

const submit: NonNullable<Peer["ask"]> = (_, session, prompt) =>
  session.fetch("/submit", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ prompt }),
  });

/** A peer running in its own process, and the things that measures do to it. */
export class Subject {
  readonly peer: Peer;
  readonly server: Workerd | Runtime;
  /** For the routes at the root. */
  readonly client: Client;

  static async start(peer: Peer, kind: Build, modelUrl: string): Promise<Subject> {
    const server = await Workerd.start({
      entry: await build(peer, kind),
      nodejsCompat: peer.nodejsCompat,
      objects: peer.objects,
      vars: varsFor(modelUrl),
      aiUrl: modelUrl,
    });
    return new Subject(peer, server);
  }

  constructor(peer: Peer, server: Workerd | Runtime) {
    this.peer = peer;
    this.server = server;
    this.client = new Client(server.url, { token: TOKEN, timeoutMs: 120_000 });
  }

  newSession(): Client {
    return new Client(this.server.url, { token: TOKEN, session: randomUUID(), timeoutMs: 120_000 });
  }

  /**
   * Posts JSON with `node:http`. A call through `fetch` costs the client more than a quick answer
   * costs the server, which then sleeps between calls and is charged for each waking.
   */
  async post(path: string, body: unknown, headers: Record<string, string>): Promise<unknown> {
    const sent = request(this.server.url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json", ...headers },
    }).end(JSON.stringify(body));
    const [response] = await once(sent, "response");
    return json(response);
  }

  /** Runs a turn, and throws unless the whole answer arrived. */
  async turn(session: Client, prompt: Prompt): Promise<void> {
    const { ask = submit, completes, textOf } = this.peer;
    assert(completes && textOf, `${this.peer.name} has no chat`);
    const response = await ask(this.client, session, prompt);
    const body = await response.text();
    const events: EventSourceMessage[] = [];
    createParser({ onEvent: (event) => events.push(event) }).feed(body);
    assert.ok(
      events.some(completes) && events.map(textOf).join("") === ANSWERS[prompt].tokens.join(""),
      `${this.peer.name} answered ${response.status}, ending:\n${body.slice(-500)}`,
    );
  }

  /** The CPU time that `work` costs, including what goes on after the last response. */
  async cpuMs(work: () => Promise<unknown>): Promise<number> {
    const before = await this.#quiet();
    await work();
    return (await this.#quiet()) - before;
  }

  /** The rows that `work` writes, up to and including its last alarm. Needs a metered build. */
  async rows(work: () => Promise<unknown>): Promise<number> {
    const before = await this.#settled();
    await work();
    return (await this.#settled()) - before;
  }

  /** Waits for the process to rest, and gives its CPU time. */
  #quiet(): Promise<number> {
    return until(
      async () => {
        const before = cpuMs(this.server.pid);
        await sleep(50);
        const after = cpuMs(this.server.pid);
        return after - before < 0.5 && after;
      },
      { timeoutMs: 60_000, everyMs: 0 },
    );
  }

  /** Waits until no alarm is pending, and gives the rows written so far. */
  async #settled(): Promise<number> {
    const meter = await until(
      async () => {
        await this.#quiet();
        const { body } = await this.client.get("/meter");
        return body.lastAlarmAt < Date.now() - 250 && body;
      },
      { timeoutMs: 90_000 },
    );
    return meter.rows;
  }
}
