// What holds whoever keeps the session or the task: the built-in agent, or a host of its own.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { A2a, ABOUT, BINDINGS, stateOf } from "../support/a2a.ts";
import {
  answerOf,
  assertRefused,
  Client,
  EventStream,
  hang,
  httpError,
  names,
  type Reply,
  startApp,
  toolCalls,
} from "../support/app.ts";
import { MOUNTS, type Step, startSupplied } from "../support/supplied.ts";

const [app, supplied] = await Promise.all([startApp({ a2a: ABOUT }), startSupplied()]);
const say = (data: string): Step => ({ emit: "text_delta", data });

/** Each turn twice: as the model's replies, and as a supplied session's steps. */
const SCENES = {
  greets: [["Grüß 世界\n\ndata: no"], [say("Grüß 世界\n"), say("\ndata: no")]],
  hangs: [[["Partly", hang()]], [say("Partly"), { hang: true }]],
  fails: [[httpError(401)], [{ fail: "The model refused its credentials" }]],
  pays: [
    [toolCalls({ name: "pay", args: { cents: 5 } }), "Paid."],
    [{ permission: { toolName: "pay" } }, say("Paid.")],
  ],
  asks: [
    [
      toolCalls({ name: "ask_user", args: { question: "Which?", options: ["red", "blue"] } }),
      "Blue.",
    ],
    [{ ask: { title: "Which?" } }, say("Blue.")],
  ],
} satisfies Record<string, [Reply[], Step[]]>;

type Stage = (scene: keyof typeof SCENES) => { chat: Client; prompt: string };

const stages: Record<string, Stage> = {
  createAgent: (scene) => ({
    chat: Object.assign(app.chat(...SCENES[scene][0]), { rule: () => "caller" }),
    prompt: "Go",
  }),
};
for (const [name, mount] of Object.entries(MOUNTS)) {
  stages[name] = (scene) => ({
    chat: supplied.session(mount),
    prompt: JSON.stringify(SCENES[scene][1]),
  });
}

for (const [name, stage] of Object.entries(stages)) {
  describe(`the session routes of ${name}`, { concurrency: true }, () => {
    test("a turn streams its text, completes, and is in the history", async () => {
      const { chat, prompt } = stage("greets");
      const stream = await chat.submit(prompt);
      const events = await stream.all();
      assert.match(stream.response.headers.get("cache-control") ?? "", /no-cache/);
      assert.equal(answerOf(events), "Grüß 世界\n\ndata: no");
      assert.partialDeepStrictEqual(events.at(-1), {
        event: "complete",
        data: { response: answerOf(events) },
      });
      assert.deepEqual(
        (await chat.messages()).map(({ role }) => role),
        ["user", "assistant"],
      );
      assert((await chat.get("/context")).body.usedTokens > 0);
      assert.deepEqual((await chat.get("/pending")).body, { pending: null });
      assert.deepEqual((await chat.post("/cancel-queue")).body, { ok: true });
    });

    test("of simultaneous submits exactly one runs, until /abort interrupts it", async () => {
      const { chat, prompt } = stage("hangs");
      const init = { method: "POST", body: JSON.stringify({ prompt }) };
      const responses = await Promise.all([1, 2, 3, 4, 5].map(() => chat.fetch("/submit", init)));
      responses.sort((a, b) => a.status - b.status);
      assert.deepEqual(
        responses.map(({ status }) => status),
        [200, 409, 409, 409, 409],
      );
      const stream = new EventStream(responses[0]);
      await stream.until("text_delta");
      assert.equal(await chat.executing(), true);

      assert.deepEqual((await chat.post("/abort")).body, { ok: true });
      assert.deepEqual(names(await stream.all()), ["text_delta", "interrupted"]);
      assert.equal(stream.seen.at(-1)?.data.response, "Partly");
      assert.equal(await chat.executing(), false);
    });

    test("a failed turn ends with an error, and frees the session", async () => {
      const { chat, prompt } = stage("fails");
      const events = await (await chat.submit(prompt)).all();
      assert.deepEqual(names(events), ["error"]);
      assert.match(events[0].data.message, /credentials/);
      assert.equal(await chat.executing(), false);
    });

    for (const [scene, type, answer, wrong] of [
      ["pays", "permission_request", { result: true }, { response: { type: "cancelled" } }],
      ["asks", "ask_request", { response: { type: "answer", values: ["blue"] } }, { result: true }],
    ] as const) {
      test(`a ${type} is listed, and answered once`, async () => {
        const { chat, prompt } = stage(scene);
        const stream = await chat.submit(prompt, { receivePrompts: true });
        const { data: event } = await stream.until(type);
        assert.deepEqual(await chat.prompts(), [{ type, event }]);
        for (const body of [{}, { result: "yes" }, wrong])
          assertRefused(await chat.answer(event.id, body), 400);
        assertRefused(await chat.answer("unheard-of", answer), 404);

        assert.deepEqual((await chat.answer(event.id, { ...answer, driverId: "boss" })).body, {
          ok: true,
        });
        // Only Stayline's own sessions keep their answers, by which to know a repeat.
        const repeated = await chat.answer(event.id, answer);
        assert.equal(repeated.status, name === "createAgent" ? 200 : 404);
        const { data: resolved } = await stream.until("prompt_resolved");
        assert.equal(resolved.id, event.id);
        assert.notEqual(resolved.answererDriverId, "boss");
        assert.equal((await stream.all()).at(-1)?.event, "complete");
        assert.deepEqual(await chat.prompts(), []);
      });
    }

    test("a client that did not ask for prompts is never left waiting on one", async () => {
      const { chat, prompt } = stage("pays");
      assert(!names(await chat.turn(prompt)).includes("permission_request"));
    });

    test("a command runs, and an unknown one is 404", async () => {
      const { chat } = stage("greets");
      assert.deepEqual((await chat.post("/command", { name: "echo", args: "a  b" })).body, {
        message: "a  b",
        success: true,
      });
      assertRefused(await chat.post("/command", { name: "nope" }), 404);
      assertRefused(await chat.post("/command", {}), 400, /^name is required$/);
    });

    test("bad requests are refused, and start nothing", async () => {
      const { chat, prompt } = stage("greets");
      for (const body of [{}, { prompt: "" }, { prompt: 1 }, [], { prompt, receivePrompts: "x" }]) {
        assertRefused(await chat.post("/submit", body), 400);
      }
      assertRefused(await chat.post("/submit", { prompt: "x".repeat(2 << 20) }), 413);
      assertRefused(await chat.get("/submit"), 405);
      assertRefused(await new Client(chat.url).post("/submit", { prompt }), 401);
      assertRefused(await new Client(chat.url, { token: "guess" }).get("/messages"), 401);
      assert.deepEqual(await chat.messages(), []);
    });
  });
}

/** The owner of a task that will not end by itself, and two callers who resemble it. */
const keepers = {
  createAgent() {
    const { owner, script } = app.chat(hang());
    return [owner, app.person("other", script.id), app.person("acme", "other")];
  },
  "a supplied host"() {
    const { http, caller } = supplied.user();
    return [http, supplied.user("", { ...caller, tenantId: "other" }).http, supplied.user().http];
  },
};

for (const [name, callers] of Object.entries(keepers)) {
  describe(`the tasks of ${name}`, { concurrency: true }, () => {
    test("a task shows its state and events, and can be cancelled twice", async () => {
      const [owner] = callers();
      const { id: taskId } = await new A2a("JSONRPC", owner).begin("SECRET");
      const path = `/tasks/${encodeURIComponent(taskId)}`;
      const { body, headers } = await owner.get(path);
      assert.deepEqual(body, {
        taskId,
        state: "running",
        revision: body.revision,
        createdAt: body.createdAt,
        updatedAt: body.updatedAt,
      });
      assert.equal(headers.get("cache-control"), "no-store");

      const canceled = await owner.post(`${path}/cancel`);
      assert.partialDeepStrictEqual(canceled, {
        status: 202,
        body: { state: "canceled", deliveryPending: false },
      });
      assert(canceled.body.revision > body.revision);
      assert.deepEqual((await owner.post(`${path}/cancel`)).body, canceled.body);

      const replay = async (after: number) =>
        new EventStream(
          await owner.fetch(`${path}/events`, { headers: { "last-event-id": `${after}` } }),
        ).all();
      const events = await replay(0);
      assert.deepEqual(
        events.map(({ id }) => Number(id)),
        events.map((_, index) => index + 1),
      );
      assert.equal(
        events.findLast(({ data }) => data.type === "task.state")?.data.data.state,
        "canceled",
      );
      assert.doesNotMatch(JSON.stringify(events), /SECRET/);
      assert.deepEqual(await replay(1), events.slice(1));
      assert.partialDeepStrictEqual(await owner.get(`${path}/events`, { "last-event-id": "999" }), {
        status: 409,
        body: { code: "unknown_cursor", latest: events.length },
      });
      assertRefused(await owner.get(`${path}/events`, { "last-event-id": "-1" }), 400);
    });

    for (const binding of BINDINGS) {
      test(`over ${binding}, only its owner can find or cancel a task`, async () => {
        const [owner, ...others] = callers();
        const a2a = new A2a(binding, owner);
        const { id } = await a2a.begin("Go");
        const path = `/tasks/${encodeURIComponent(id)}`;
        for (const other of others) {
          for (const method of ["GetTask", "CancelTask"])
            await new A2a(binding, other).refuses("TASK_NOT_FOUND", method, { id });
          for (const response of [
            other.get(path),
            other.get(`${path}/events`),
            other.post(`${path}/cancel`),
          ]) {
            assertRefused(await response, 404);
          }
        }
        assertRefused(await new Client(owner.url).get(path), 401);
        await a2a.refuses("TASK_NOT_FOUND", "GetTask", { id: "unheard-of" });
        assert.equal(stateOf(await a2a.get(id)), "WORKING");
        assert.equal(stateOf(await a2a.call("CancelTask", { id })), "CANCELED");
      });
    }
  });
}
