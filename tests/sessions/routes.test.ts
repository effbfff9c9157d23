import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  answerOf,
  assertFailed,
  assertRefused,
  Client,
  dataOf,
  hang,
  hold,
  httpError,
  joined,
  names,
  reasoning,
  results,
  startApp,
  toolCalls,
  truncate,
  usage,
} from "../support/app.ts";

const apps = {
  admission: await startApp({ admission: { token: "let-me-in" } }),
  authenticate: await startApp(),
};
const pay = toolCalls({ name: "pay", args: { cents: 5 } });

for (const [mode, app] of Object.entries(apps)) {
  describe(`under ${mode}`, { concurrency: true }, () => {
    test("a turn streams its thinking and text, then sums itself up", async () => {
      const chat = app.chat("Earlier.", [
        reasoning("private thoughts"),
        "Hello there, you.",
        usage({ prompt: 6000, completion: 400 }),
      ]);
      await chat.turn("First");
      const stream = await chat.submit("Hi");
      const events = await stream.all();

      assert.match(stream.taskId, /^\S{16,}$/);
      assert.match(stream.response.headers.get("cache-control") ?? "", /no-cache.*no-transform/);
      const contextState = {
        maxTokens: 128_000,
        usedTokens: 6400,
        usedPercentage: 5,
        remainingPercentage: 95,
      };
      assert.deepEqual(joined(events), [
        ["thinking", { isThinking: true }],
        ["thinking", { isThinking: false }],
        ["text_delta", { delta: "Hello there, you." }],
        [
          "complete",
          {
            response: "Hello there, you.",
            history: (await chat.messages()).slice(2),
            toolSummaries: [],
            contextState,
            usage: { promptTokens: 6000, completionTokens: 400, totalTokens: 6400 },
          },
        ],
      ]);
      assert.equal(new Set(events.flatMap(({ id }) => id || [])).size, events.length);
      assert.deepEqual((await chat.get("/context")).body, contextState);
    });

    test("a tool call shows in the events and in /messages", async () => {
      const chat = app.chat(toolCalls({ name: "look", args: { order: "A1" }, id: "c1" }), "Sent.");
      const before = Date.now();
      const events = await chat.turn("Where is A1?");

      const call = { toolName: "look", firstArg: "A1", executionId: chat.runs[0]?.actionId };
      assert.deepEqual(joined(events).slice(0, 2), [
        ["tool_start", { ...call, isRunning: true }],
        ["tool_end", { ...call, isRunning: false, result: "success", toolResultData: "done" }],
      ]);
      const args = '{"order":"A1"}';
      assert.deepEqual(events.at(-1)?.data.toolSummaries, [{ name: "look", args }]);
      const messages = await chat.messages();
      const calls = [{ id: "c1", type: "function", function: { name: "look", arguments: args } }];
      assert.deepEqual(
        messages.map(({ id, taskId, timestamp, ...rest }) => rest),
        [
          { state: "complete", role: "user", content: "Where is A1?" },
          { state: "complete", role: "assistant", content: "", toolCalls: calls },
          {
            state: "complete",
            role: "tool",
            content: "done",
            toolCallId: "c1",
            actionId: chat.runs[0].actionId,
            name: "look",
            outcome: "confirmed",
          },
          { state: "complete", role: "assistant", content: "Sent." },
        ],
      );
      assert.equal(new Set(messages.map(({ id }) => id)).size, 4);
      for (const { timestamp } of messages)
        assert(Math.abs(Date.parse(timestamp) - before) < 60_000);
    });

    test("/messages pages backwards, each page oldest first", async () => {
      const chat = app.chat("1", "3", "5");
      for (const prompt of ["0", "2", "4"]) await chat.turn(prompt);
      const all = await chat.messages();
      const page = async (query: string) => (await chat.get(`/messages?${query}`)).body;

      assert.equal(all.map(({ content }) => content).join(""), "012345");
      assert.deepEqual(await page("limit=3"), all.slice(3));
      assert.deepEqual(await page(`limit=2&before=${all[3].id}`), all.slice(1, 3));
      assert.deepEqual(await page(`before=${all[1].id}`), all.slice(0, 1));
      assert.deepEqual(await page(`before=${all[0].id}`), []);
      assert.deepEqual(await page("limit=1000&before="), all);
    });

    test("a running turn is executing, refuses another, and can be followed", async () => {
      const gate = hold();
      const chat = app.chat(["One", gate, " two"]);
      const stream = await chat.submit("Count");
      await stream.until("text_delta");
      assert.equal(await chat.executing(), true);
      assertRefused(await chat.post("/submit", { prompt: "Me too" }), 409);
      const follower = await chat.events();
      gate.release();

      assert.deepEqual(joined(await follower.all()), joined(await stream.all()));
      assert.equal(await chat.executing(), false);
      assert.equal((await chat.messages()).length, 2);
      assert.equal((await chat.events()).response.status, 204);
      assert.equal((await chat.events(stream.lastId)).response.status, 204);
    });

    test("of simultaneous submits, exactly one runs", async () => {
      const chat = app.chat(hang());
      const init = { method: "POST", body: '{"prompt":"Go"}' };
      const responses = await Promise.all([1, 2, 3, 4, 5].map(() => chat.fetch("/submit", init)));
      assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 409, 409, 409, 409]);
      await chat.post("/abort");
      await Promise.all(responses.map((response) => response.text()));
    });

    test("/abort interrupts, and keeps the text so far", async () => {
      const chat = app.chat(["Partly", hang()]);
      const stream = await chat.submit("Go");
      await stream.until("text_delta");
      assert.deepEqual((await chat.post("/abort")).body, { ok: true });

      const events = await stream.all();
      const messages = await chat.messages();
      assert.deepEqual(names(events), ["text_delta", "interrupted"]);
      assert.partialDeepStrictEqual(events.at(-1)?.data, { response: "Partly", history: messages });
      assert.partialDeepStrictEqual(messages[1], { state: "interrupted", content: "Partly" });
      await chat.carriesOn();
    });

    test("a queued prompt is pending until /cancel-queue", async () => {
      const gate = hold();
      const chat = app.chat([gate, "First."]);
      const stream = await chat.submit("One");
      const { status, body, headers } = await chat.post("/submit", { prompt: "Two", queue: true });
      assert.deepEqual([status, body], [202, { taskId: headers.get("x-task-id") }]);
      assert.deepEqual((await chat.get("/pending")).body, { pending: "Two" });
      const more = () => chat.post("/submit", { prompt: "More", queue: true });
      for (let queued = 1; queued < 10; queued++) assert.equal((await more()).status, 202);
      assertRefused(await more(), 409, /queue/);

      assert.deepEqual((await chat.post("/cancel-queue")).body, { ok: true });
      assert.deepEqual((await chat.get("/pending")).body, { pending: null });
      gate.release();
      assert.equal(answerOf(await stream.all()), "First.");
      assert.equal((await chat.messages()).length, 2);
      await chat.carriesOn();
      assert.doesNotMatch(JSON.stringify(chat.sent), /Two/);
    });

    test("a permission is listed, answered once, and recorded under the caller", async () => {
      const chat = app.chat(pay, "Paid.");
      chat.rule = () => "caller";
      const actor = mode === "admission" ? "default" : chat.script.id;
      const stream = await chat.submit("Pay", { receivePrompts: true });
      const { data: event } = await stream.until("permission_request");
      const { id, preparedHash, expiresAt, ...shown } = event;

      const toolArgs = { cents: 5, currency: "EUR" };
      assert.deepEqual(shown, { toolName: "pay", toolArgs, requesterDriverId: actor });
      assert.match(preparedHash, /^[0-9a-f]{64}$/);
      assert(Math.abs(expiresAt - Date.now() - 86_400_000) < 60_000);
      assert.deepEqual(await chat.prompts(), [{ type: "permission_request", event }]);
      assert.equal(await chat.executing(), true);
      for (const wrong of [
        {},
        { result: "yes" },
        { result: 1 },
        { response: { type: "cancelled" } },
      ]) {
        assertRefused(await chat.answer(id, wrong), 400, /result/);
      }
      assertRefused(await chat.answer("unheard-of", { result: true }), 404);
      assert.equal(chat.runs.length, 0);

      for (const claim of [{ answererDriverId: "boss" }, { toolArgs: { cents: 999 } }]) {
        assertRefused(await chat.answer(id, { result: true, ...claim }), 400, /has no field/);
      }
      const claimed = await chat.answer(id, { result: true, driverId: "boss" });
      assert.deepEqual(claimed.body, { ok: true });
      assert.deepEqual((await chat.answer(id, { result: true })).body, { ok: true });
      assertRefused(await chat.answer(id, { result: false }), 404);
      const events = await stream.all();
      assert.deepEqual(dataOf(events, "prompt_resolved"), [{ id, answererDriverId: actor }]);
      assert.deepEqual(results(events), ["success"]);
      assert.deepEqual(
        chat.runs.map(({ input }) => input),
        [toolArgs],
      );
      assert.deepEqual(await chat.prompts(), []);
    });

    test("an ask is listed and answered", async () => {
      const args = { question: "Which?", options: ["red", "blue"] };
      const chat = app.chat(toolCalls({ name: "ask_user", args }), "Blue it is.");
      const stream = await chat.submit("Pick", { receivePrompts: true });
      const { data: event } = await stream.until("ask_request");

      const options = args.options.map((value) => ({ value, label: value }));
      assert.partialDeepStrictEqual(event.request, { title: "Which?", options });
      assert.deepEqual(await chat.prompts(), [{ type: "ask_request", event }]);
      assertRefused(await chat.answer(event.id, { result: true }), 400, /response/);
      await chat.answer(event.id, { response: { type: "answer", values: ["blue"] } });
      assert.deepEqual(names(await stream.all()), [
        "tool_start",
        "ask_request",
        "prompt_resolved",
        "tool_end",
        "text_delta",
        "complete",
      ]);
      assert.equal(chat.sent.at(-1).content, "blue");
    });

    test("a dead attempt is superseded, and a lasting failure is an error", async () => {
      const chat = app.chat(["Wrong", truncate()], httpError(401));
      const gate = hold();
      const seen = app.chat(["Wrong", gate, truncate()], "Right");
      assertFailed(await chat.run("Go"), /credentials/);
      await chat.carriesOn();

      const stream = await seen.submit("Go");
      await stream.until("text_delta");
      gate.release();
      assert.deepEqual(joined(await stream.all()).slice(0, -1), [
        ["text_delta", { delta: "Wrong" }],
        ["superseded", {}],
        ["text_delta", { delta: "Right" }],
      ]);
    });

    test("an Idempotency-Key replays its turn, and refuses another body", async () => {
      const chat = app.chat("Once.");
      const key = { "idempotency-key": "k1" };
      const first = await chat.submit("Go", {}, key);
      await first.all();
      await chat.carriesOn();
      const again = await chat.submit("Go", {}, key);

      assert.deepEqual(joined(await again.all()), joined(first.seen));
      assert.equal(again.taskId, first.taskId);
      assertRefused(await chat.post("/submit", { prompt: "Stop" }, key), 422, /Idempotency-Key/);
      assert.equal(chat.script.requests.length, 2);
    });

    test("commands: the built-in ones and the agent's own", async () => {
      const chat = app.chat("Hello.", "A summary.");
      await chat.turn("Hi");
      const help = await chat.command("help");
      for (const name of ["help", "clear", "compact", "context", "echo", "Say it back"]) {
        assert.match(help.message, new RegExp(name));
      }
      assert.deepEqual((await chat.command("context")).data, (await chat.get("/context")).body);
      for (const name of ["help", "context", "compact", "clear"]) {
        assert.equal((await chat.command(name)).success, true, name);
      }
      assert.deepEqual(await chat.command("echo", "a  b"), { message: "a  b", success: true });
      const [tenantId, actorId] =
        mode === "admission" ? ["default", "default"] : ["acme", chat.script.id];
      assert.partialDeepStrictEqual(await chat.command("whoami"), {
        success: true,
        data: { tenantId, actorId },
      });

      const broken = await chat.command("broken");
      assert.equal(broken.success, false);
      assert.doesNotMatch(broken.message, /SECRET/);
      await app.reported(/SECRET command/);
      assertRefused(await chat.post("/command", {}), 400, /^name is required$/);
      for (const name of ["nope", "constructor", "__proto__"]) {
        assertRefused(await chat.post("/command", { name }), 404);
      }
    });

    test("the routes at the root are the session named default", async () => {
      const script = app.model.script("At the root.");
      const token = mode === "admission" ? "let-me-in" : '{"tenantId":"acme","actorId":"root"}';
      const at = (session?: string) => new Client(app.server.url, { token, session });
      await at().turn(script.id);
      assert.equal((await at().messages()).length, 2);
      assert.deepEqual(await at("default").messages(), await at().messages());
      assert.deepEqual(await at("Default").messages(), []);
    });

    test("an unknown path is 404, and a wrong method 405", async () => {
      const chat = app.chat();
      for (const path of ["/nope", "/messages/1", "/prompts/a/b"])
        assertRefused(await chat.get(path), 404);
      for (const [response, allow] of [
        [await chat.get("/submit"), "POST"],
        [await chat.post("/messages"), "GET"],
      ] as const) {
        assertRefused(response, 405);
        assert.equal(response.headers.get("allow"), allow);
      }
    });
  });
}
