// One caller of an agent under test.

import type { Agent } from "../agent/agent.ts";
import type { AgentAs, Message, StaffMessage, TaskResult } from "../agent/direct.ts";
import type * as wire from "../protocols/wire.ts";
import { assert } from "../shared/assert.ts";
import type { Caller, Json } from "../shared/context.ts";
import { StaylineError } from "../shared/error.ts";
import type { World } from "./world.ts";

export interface Choice {
  /** The prompt or inbox item. The oldest that fits, unless you say. */
  id?: string;
}

/** All of `agent.as`, and more. Each method but `fetch` and `result` waits until the agent is idle. */
export interface Person<Output = unknown> extends Omit<AgentAs<Output>, "say"> {
  /** Sends a message, and gives its task as it then stands. */
  say(text: string, options?: Omit<Message, "prompt">): Promise<TaskResult<Output>>;
  /** Writes to the owner of a handoff that this caller has claimed. */
  reply(itemId: string, message: StaffMessage): Promise<void>;
  /** Approves one of this caller's own prompts, or else an item of their inbox. `input` edits the call. */
  approve(options?: Choice & { input?: Record<string, Json> }): Promise<void>;
  deny(options?: Choice): Promise<void>;
  /** Answers an ask, with text or with a list of its options. */
  answer(answer: string | readonly string[], options?: Choice): Promise<void>;
  /** The prompts that wait on this caller, in all of their sessions. */
  prompts(): Promise<(wire.OpenPrompt & { session: string })[]>;
  inbox(): Promise<wire.InboxItem[]>;
  messages(session?: string): Promise<wire.Message[]>;
  /** Sends JSON to one of the agent's routes, or reads one. Throws unless that succeeds. */
  request<T = Json>(path: string, body?: unknown): Promise<T>;
}

export function person<Output>(
  agent: Agent<object, Output>,
  world: World,
  caller: Caller,
): Person<Output> {
  const as = agent.as(world.machine.env, caller);
  const keyed = <T extends object>(given?: T) =>
    ({ idempotencyKey: crypto.randomUUID(), ...given }) as T;
  const waited =
    <Args extends unknown[], T>(act: (...args: Args) => Promise<T>) =>
    (...args: Args): Promise<T> =>
      world.perform(() => act(...args));
  /** What a crash cut off may have closed its item already. */
  const closing = (act: () => Promise<unknown>): Promise<void> =>
    world.perform(async (isRepeat) => {
      await act().catch((error) => {
        if (!isRepeat || error.status !== 404) throw error;
      });
    });

  async function send<T>(path: string, body?: unknown): Promise<T> {
    const init = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const request = new Request(
      `http://localhost${agent.basePath.replace(/\/$/, "")}${path}`,
      init,
    );
    world.own.add(request);
    const response = await as.fetch(request);
    const answer = await response.json();
    if (!response.ok)
      throw new StaylineError({ ...(answer as object), status: response.status } as never);
    return answer as T;
  }

  const request = waited(send);

  async function all<T>(path: string, cursor = ""): Promise<T[]> {
    const { items, next } = await request<{ items: T[]; next?: string }>(
      `${path}?cursor=${encodeURIComponent(cursor)}`,
    );
    return next ? [...items, ...(await all<T>(path, next))] : items;
  }

  const inSession = (name: string, rest: string) => `/sessions/${encodeURIComponent(name)}/${rest}`;
  const messages = (session = "default") => request<wire.Message[]>(inSession(session, "messages"));
  const inbox = () => all<wire.InboxItem>("/inbox");

  const prompts: Person["prompts"] = async () => {
    const found = [];
    for (const { name: session, awaitsOwner } of (
      await all<wire.SessionItem>("/sessions")
    ).reverse()) {
      if (!awaitsOwner) continue;
      const { prompts } = await request<{ prompts: wire.OpenPrompt[] }>(
        inSession(session, "prompts"),
      );
      found.push(...prompts.map((prompt) => ({ ...prompt, session })));
    }
    return found;
  };

  /** False if no prompt fits. */
  async function respond(
    type: wire.OpenPrompt["type"],
    id: string | undefined,
    body: object,
  ): Promise<boolean> {
    const prompt = (await prompts()).find((it) => it.type === type && (!id || it.event.id === id));
    if (prompt)
      await closing(() => send(inSession(prompt.session, `prompts/${prompt.event.id}`), body));
    return prompt !== undefined;
  }

  async function decide(
    approved: boolean,
    { id, input }: Choice & { input?: Record<string, Json> } = {},
  ): Promise<void> {
    if (await respond("permission_request", id, { result: approved, input })) return;
    const items = (await inbox()).sort((a, b) => a.createdAt - b.createdAt);
    const item = items.find((it) => it.kind === "approval" && (!id || it.id === id));
    assert(item, `No approval waits on ${caller.actorId}`);
    await closing(() =>
      as.decide(item.id, { approved, preparedHash: item.preparedHash, input } as never),
    );
  }

  const submit: Person["submit"] = (message) => waited(as.submit)(keyed(message));

  return {
    fetch: as.fetch,
    result: as.result,
    download: as.download,
    upload: waited(as.upload),
    task: waited(as.task),
    decide: waited(as.decide),
    claim: waited(as.claim),
    settle: waited(as.settle),
    export: waited(as.export),
    exportPage: waited(as.exportPage),
    erase: waited(as.erase),
    release: (itemId) => closing(() => as.release(itemId)),
    append: (session, given, options) => waited(as.append)(session, given, keyed(options)),
    reply: (itemId, message) => waited(as.say)(itemId, keyed(message)),
    submit,
    request,
    messages,
    inbox,
    prompts,
    approve: (options) => decide(true, options),
    deny: (options) => decide(false, options),
    async say(prompt, options) {
      const { taskId } = await submit({ ...options, prompt });
      return world.perform(() => as.result(taskId, { wait: false }));
    },
    async answer(answer, { id } = {}) {
      const given = typeof answer === "string" ? { values: [], text: answer } : { values: answer };
      const isOpen = await respond("ask_request", id, { response: { type: "answer", ...given } });
      assert(isOpen, `No ask waits on ${caller.actorId}`);
    },
  };
}
