import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  A2a,
  ABOUT,
  answerIn,
  caller,
  decision,
  message,
  overBoth,
  promptsIn,
  stateOf,
  textIn,
} from "../support/a2a.ts";
import {
  cut,
  hang,
  hold,
  httpError,
  type Json,
  STAFF,
  startApp,
  text,
  textOf,
  toolCalls,
  until,
} from "../support/app.ts";

const app = await startApp({ a2a: ABOUT, limits: { readers: 2, queue: 1 } });
const beating = await startApp({ a2a: ABOUT, limits: { heartbeatMs: 50 } });
const hasty = await startApp({ a2a: ABOUT, limits: { streamMs: 300 } });

const PAY = { name: "pay", args: { cents: 5 } };
const ASK = { name: "ask_user", args: { question: "Which size?", options: ["Small", "Large"] } };
const REFUND = { name: "refund", args: { order: "A1", cents: 9000 } };
const here = { contextId: "here" };
const says = (answer: string) => (task: Json) => answerIn(task) === answer;

overBoth((binding) => {
  describe("sending", { concurrency: true }, () => {
    test("a context is a session, so a follow-up keeps the conversation", async () => {
      const { a2a, chat } = caller(app, binding, "Hello, Ada.", "Ada.");
      const first = await a2a.send("I am Ada");
      const second = await a2a.send("Who am I?", { contextId: first.contextId });
      assert.notEqual(second.id, first.id);
      assert.deepEqual([second.contextId, answerIn(second)], [first.contextId, "Ada."]);
      assert.deepEqual(chat.sent.slice(1).map(textOf), ["I am Ada", "Hello, Ada.", "Who am I?"]);
      assert.equal((await chat.owner.session(first.contextId).messages()).length, 4);

      const apart = await a2a.send("Who am I?", { contextId: "my own/é" });
      assert.equal(apart.contextId, "my own/é");
      assert.deepEqual(chat.sent.slice(1).map(textOf), ["Who am I?"]);
    });

    test("returnImmediately answers while the task works, which takes no more messages", async () => {
      const gate = hold();
      const { a2a } = caller(app, binding, [gate, "Done."]);
      const { id, ...task } = await a2a.begin("Go");
      assert.deepEqual([stateOf(task), task.artifacts], ["WORKING", undefined]);
      const more = { message: message("Faster", { taskId: id }) };
      await a2a.refuses("UNSUPPORTED_OPERATION", "SendMessage", more);
      gate.release();
      assert.equal(answerIn(await a2a.reaches(id, "COMPLETED")), "Done.");
    });

    test("a blocking send gives the task as it stands after streamMs", async () => {
      const gate = hold();
      const { a2a } = caller(hasty, binding, [gate, "Done."]);
      const task = await a2a.send("Go");
      assert.equal(stateOf(task), "WORKING");
      gate.release();
      assert.equal(answerIn(await a2a.reaches(task.id, "COMPLETED")), "Done.");
    });

    test("a message waits behind a running turn, within the queue limit", async () => {
      const gate = hold();
      const { a2a } = caller(app, binding, [gate, "First."], "Second.");
      await a2a.begin("One", here);
      const queued = await a2a.stream("Two", here);
      const refused = { message: message("Three", here) };
      assert.match((await a2a.refuses("exhausted", "SendMessage", refused)).message, /queue/);
      await queued.until();
      gate.release();
      assert.equal(answerIn(await queued.end()), "Second.");
      assert.deepEqual(queued.states, ["SUBMITTED", "WORKING", "COMPLETED"]);
      assert.deepEqual((await a2a.get(queued.task.id)).history.map(textIn), ["Two", "Second."]);
    });

    test("a prompt shows while an outside job of the same task runs", async () => {
      const look = toolCalls({ name: "look", args: { order: "A1" } });
      const { a2a, chat } = caller(app, binding, look, toolCalls(ASK), "Small it is.");
      chat.act = () => ({ pending: 60_000 });
      const task = await a2a.send("Go");
      assert.equal(stateOf(task), "INPUT_REQUIRED");
      assert.equal(stateOf(await a2a.begin("Small", { taskId: task.id })), "WORKING");
      await a2a.call("CancelTask", { id: task.id });
    });

    test("a body of 90,000 unknown fields is read", async () => {
      const { a2a } = caller(app, binding, "Hi.");
      const unknown = Array.from({ length: 90_000 }, (_, index) => [index.toString(36), 0]);
      const { task } = await a2a.call("SendMessage", {
        ...Object.fromEntries(unknown),
        message: message("Go"),
      });
      assert.equal(answerIn(task), "Hi.");
    });

    test("a failure is a state, explained without the provider's words", async () => {
      const { a2a } = caller(app, binding, httpError(401, { error: { message: "SECRET" } }));
      const task = await a2a.send("Go");
      const { role, taskId, contextId } = task.status.message;
      assert.deepEqual([role, taskId, contextId], ["ROLE_AGENT", task.id, task.contextId]);
      assert.equal(stateOf(task), "FAILED");
      assert.match(textIn(task.status.message), /model/);
      assert.doesNotMatch(JSON.stringify(task), /SECRET/);
      await a2a.refuses("TASK_NOT_CANCELABLE", "CancelTask", { id: task.id });
    });

    test("historyLength keeps the latest messages, oldest first", async () => {
      const look = toolCalls({ name: "look", args: { order: "A1" } });
      const { a2a } = caller(app, binding, ["Looking.", look], "Found.");
      const { id, history, ...task } = await a2a.send("Go", {}, { historyLength: 0 });
      assert.deepEqual([history, answerIn(task)], [undefined, "Looking.\n\nFound."]);
      const last = async (historyLength?: number) =>
        (await a2a.get(id, { historyLength })).history?.map(textIn);
      assert.deepEqual(await last(), ["Go", "Looking.", "Found."]);
      assert.deepEqual(await last(9), await last());
      assert.deepEqual(await last(2), ["Looking.", "Found."]);
      assert.equal(await last(0), undefined);
    });

    for (const [where, fields] of [
      ["in a context", here],
      ["with no context", {}],
    ] as const) {
      test(`a retry ${where} gives the first task, even when the copies arrive together`, async () => {
        const { a2a, chat } = caller(app, binding);
        const send = (data: object) => a2a.send([{ data }], { messageId: "m1", ...fields });
        const copies = await Promise.all([1, 2, 3].map(() => send({ a: 1, b: 2 })));
        copies.push(await send({ b: 2, a: 1 }));
        for (const copy of copies) assert.deepEqual(copy, copies[0]);
        assert.equal(chat.script.requests.length, 1);
        assert.notEqual((await send({ a: 2 })).id, copies[0].id);
        assert.equal((await a2a.listed()).length, 2);
      });
    }

    test("two callers who send the same message get tasks of their own", async () => {
      const { a2a, tenant } = caller(app, binding);
      const other = tenant.customer();
      other.script.reply("Yours.");
      const mine = await a2a.send("Hi", { messageId: "m1", ...here });
      const theirs = await new A2a(binding, other.owner).send("Hi", { messageId: "m1", ...here });
      assert.deepEqual([mine, theirs].map(answerIn), ["Noted.", "Yours."]);
      assert.equal(other.sent.length, 2);
    });

    test("cancelling keeps the partial answer, and a repeat changes nothing", async () => {
      const { a2a } = caller(app, binding, ["So far", hang()]);
      const stream = await a2a.stream("Go", here);
      const { id } = await stream.until(says("So far"));
      const canceled = await a2a.call("CancelTask", { id });
      assert.deepEqual([stateOf(canceled), answerIn(canceled)], ["CANCELED", "So far"]);
      assert.deepEqual(await a2a.call("CancelTask", { id }), canceled);
      assert.deepEqual((await stream.end()).status, canceled.status);
      assert.equal(stateOf(await a2a.send("Again", here)), "COMPLETED");
    });

    test("a cancel waits for a write that was dispatched", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY));
      chat.rule = () => false;
      const tools = chat.holdTools();
      const { id } = await a2a.begin("Pay");
      await tools.reached();
      assert.equal(stateOf(await a2a.call("CancelTask", { id })), "WORKING");
      tools.release();
      await a2a.reaches(id, "CANCELED");
    });
  });

  describe("streaming", { concurrency: true }, () => {
    test("the answer comes in chunks, and then the final status", async () => {
      const gate = hold();
      const { a2a } = caller(app, binding, ["Één", gate, text(" two 😀 three", { everyMs: 30 })]);
      const stream = await a2a.stream("Go", {}, { returnImmediately: true, historyLength: 0 });
      await stream.until(says("Één"));
      gate.release();
      const task = await stream.end();
      assert.deepEqual([answerIn(task), task.history], ["Één two 😀 three", undefined]);
      assert.deepEqual(stream.states, ["WORKING", "COMPLETED"]);
      const ends = stream.chunks.map(({ lastChunk }) => lastChunk);
      assert.equal(ends.indexOf(true), ends.length - 1);
      assert.deepEqual((await a2a.get(task.id)).status, task.status);
    });

    test("a superseded attempt replaces the artifact, and spares earlier steps", async () => {
      const gate = hold();
      const look = toolCalls({ name: "look", args: { order: "A1" } });
      const { a2a } = caller(app, binding, ["Looking.", look], ["Wrong", gate, cut()], "Right.");
      const stream = await a2a.stream("Go");
      await stream.until(says("Looking.\n\nWrong"));
      gate.release();
      const task = await stream.end();
      assert.equal(answerIn(task), "Looking.\n\nRight.");
      assert.equal(answerIn(await a2a.get(task.id)), "Looking.\n\nRight.");
    });

    test("a subscriber starts from a snapshot, and no one minds another leaving", async () => {
      const gate = hold();
      const { a2a } = caller(app, binding, ["Before", gate, " after"]);
      const first = await a2a.stream("Go");
      const { id } = await first.until(says("Before"));
      const second = await a2a.subscribe(id);
      assert.equal(answerIn(await second.until()), "Before");
      await first.events.drop();
      gate.release();
      const task = await second.end();
      assert.deepEqual([stateOf(task), answerIn(task)], ["COMPLETED", "Before after"]);
    });

    test("streams get the same events, and one too many is refused before it sends", async () => {
      const gate = hold();
      const { a2a } = caller(app, binding, [gate, "Done."]);
      const { id } = await a2a.begin("Go", here);
      const streams = [await a2a.subscribe(id), await a2a.subscribe(id)];
      await a2a.refuses("exhausted", "SubscribeToTask", { id });
      await a2a.refuses("exhausted", "SendStreamingMessage", { message: message("More", here) });
      assert.deepEqual(await a2a.listed(), [id]);
      gate.release();
      for (const stream of streams) assert.equal(answerIn(await stream.end()), "Done.");
      assert.deepEqual(streams[0].seen, streams[1].seen);
    });

    test("a quiet stream is kept alive", async () => {
      const gate = hold();
      const stream = await caller(beating, binding, [gate, "Done."]).a2a.stream("Go");
      const ended = stream.end();
      await until(() => stream.events.comments.length > 0);
      gate.release();
      assert.equal(answerIn(await ended), "Done.");
    });

    test("a stream ends at streamMs, with the task going on", async () => {
      const { a2a } = caller(hasty, binding, hang());
      const stream = await a2a.stream("Go");
      const { id } = await stream.end();
      assert.equal(stateOf(await a2a.get(id)), "WORKING");
    });

    test("deleting the session ends its stream with TASK_NOT_FOUND", async () => {
      const { a2a, chat } = caller(app, binding, ["So far", hang()]);
      const stream = await a2a.stream("Go", here);
      await stream.until(says("So far"));
      await chat.owner.session("here").delete();
      a2a.assertErrorBody("TASK_NOT_FOUND", (await stream.events.until("error")).data);
      assert.equal(await stream.events.next(), undefined);
    });
  });

  describe("prompts", { concurrency: true }, () => {
    for (const [how, answer, heard] of [
      ["an option's words", () => "large", "Large"],
      ["free text", () => "The big one", "The big one"],
      ["a data part", (askId: string) => [{ data: { askId, values: ["Small"] } }], "Small"],
    ] as const) {
      test(`an ask is INPUT_REQUIRED, and is answered by ${how}`, async () => {
        const { a2a, chat } = caller(app, binding, toolCalls(ASK), "Ordered.");
        const asked = await a2a.send("Order one");
        assert.equal(stateOf(asked), "INPUT_REQUIRED");
        assert.match(textIn(asked.status.message), /Which size\?.*Small.*Large/s);
        const content = answer(promptsIn(asked)[0].askId) as Json;
        const task = await a2a.send(content, { taskId: asked.id, messageId: "m2" });
        assert.deepEqual([task.id, stateOf(task)], [asked.id, "COMPLETED"]);
        assert.equal(task.history[1].messageId, "m2");
        assert.equal(textOf(chat.sent.at(-1)), heard);
      });
    }

    test("of two options that differ only in case, the one that was written is chosen", async () => {
      const ask = { ...ASK, args: { question: "Which unit?", options: ["mW", "MW"] } };
      const { a2a, chat } = caller(app, binding, toolCalls(ask), "Ordered.");
      await a2a.send("MW", { taskId: (await a2a.send("Order one")).id });
      assert.equal(textOf(chat.sent.at(-1)), "MW");
    });

    test("an option is chosen whatever its case, in any script", async () => {
      const ask = { ...ASK, args: { question: "Where to?", options: ["Straße", "Οδός"] } };
      for (const [said, option] of [
        ["STRASSE", "Straße"],
        ["ΟΔΌΣ", "Οδός"],
      ]) {
        const { a2a, chat } = caller(app, binding, toolCalls(ask), "Ordered.");
        await a2a.send(said, { taskId: (await a2a.send("Order one")).id });
        assert.equal(textOf(chat.sent.at(-1)), option);
      }
    });

    test("an answer that does not fit its ask is refused, and the ask stays open", async () => {
      const { a2a } = caller(app, binding, toolCalls(ASK));
      const asked = await a2a.send("Order one");
      const [{ askId }] = promptsIn(asked);
      for (const data of [
        { askId: "another" },
        { askId, values: ["Huge"] },
        { askId, values: "Small", text: "please" },
        { askId, values: ["Small"], text: 5 },
      ]) {
        const params = { message: message([{ data }], { taskId: asked.id }) };
        await a2a.refuses("invalid", "SendMessage", params);
      }
      const elsewhere = message("Small", { taskId: asked.id, contextId: "another" });
      await a2a.refuses("invalid", "SendMessage", { message: elsewhere });
      assert.deepEqual(await a2a.get(asked.id), asked);
    });

    test("the answer to a masked ask is not shown in the history", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls({ name: "look", args: { order: "A" } }));
      chat.act = ({ answers }) =>
        answers.pin ? { result: "ok" } : { asks: { pin: { title: "PIN?", masked: true } } };
      const task = await a2a.send("SECRET", { taskId: (await a2a.send("Go")).id });
      assert.equal(chat.runs[1].answers.pin.text, "SECRET");
      assert.doesNotMatch(JSON.stringify(task), /SECRET/);
    });

    test("an approval takes only a data part with its id and hash, and runs once", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY), "Paid.");
      const asked = await a2a.send("Pay");
      const [prompt] = promptsIn(asked);
      assert.equal(stateOf(asked), "INPUT_REQUIRED");
      assert.deepEqual([prompt.toolName, prompt.toolArgs], ["pay", { cents: 5, currency: "EUR" }]);
      for (const parts of [
        "yes",
        JSON.stringify(decision(prompt).data),
        [{ data: { approved: true } }],
        [decision(prompt, "true")],
        [decision({ ...prompt, preparedHash: undefined })],
        [decision({ ...prompt, preparedHash: "0".repeat(64) })],
        [decision(prompt), decision(prompt, false)],
      ]) {
        await a2a.refuses("invalid", "SendMessage", {
          message: message(parts, { taskId: asked.id }),
        });
      }
      assert.deepEqual([chat.runs, await a2a.get(asked.id)], [[], asked]);

      const approve = () => a2a.send([decision(prompt)], { taskId: asked.id, messageId: "m2" });
      const copies = [...(await Promise.all([approve(), approve()])), await approve()];
      assert.deepEqual(copies.map(answerIn), ["Paid.", "Paid.", "Paid."]);
      assert.equal(chat.runs.length, 1);
    });

    test("a denial runs nothing, and the task goes on", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY), "As you wish.");
      const asked = await a2a.send("Pay");
      const task = await a2a.send([decision(promptsIn(asked)[0], false)], { taskId: asked.id });
      assert.deepEqual([stateOf(task), answerIn(task)], ["COMPLETED", "As you wish."]);
      assert.deepEqual(chat.runs, []);
      assert.match(textOf(chat.sent.at(-1)), /denied/);
    });

    test("two prompts are answered one at a time, or in one message", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY, ASK), "A.", toolCalls(PAY, ASK));
      const approval = (task: Json) => decision(promptsIn(task).find((it) => it.approvalId));
      const both = await a2a.send("Go");
      assert.equal(promptsIn(both).length, 2);
      const one = await a2a.send([decision(approval(both).data, false)], { taskId: both.id });
      assert.deepEqual(
        promptsIn(one).map(({ title }) => title),
        ["Which size?"],
      );
      assert.notEqual(one.status.message.messageId, both.status.message.messageId);
      assert.equal(stateOf(await a2a.send("Small", { taskId: both.id })), "COMPLETED");

      const again = await a2a.send("Go again");
      const task = await a2a.send([approval(again), { text: "Large" }], { taskId: again.id });
      assert.deepEqual([stateOf(task), chat.runs.length], ["COMPLETED", 1]);
    });

    test("a stream closes on INPUT_REQUIRED, and a later subscriber waits through it", async () => {
      const { a2a } = caller(app, binding, ["May I?", toolCalls(PAY)], "Paid.");
      const asked = await (await a2a.stream("Pay")).end();
      assert.equal(stateOf(asked), "INPUT_REQUIRED");
      const watcher = await a2a.subscribe(asked.id);
      await watcher.until();
      const resumed = await a2a.stream([decision(promptsIn(asked)[0])], { taskId: asked.id });
      for (const stream of [resumed, watcher]) {
        assert.equal(answerIn(await stream.end()), "May I?\n\nPaid.");
      }
      assert.deepEqual(watcher.states, ["INPUT_REQUIRED", "WORKING", "COMPLETED"]);
    });

    test("a new message cancels the open prompts, even if the model asks again", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY, ASK), toolCalls(PAY), "No.", "Hi.");
      const asked = await a2a.send("Pay", here);
      const next = await a2a.send("Never mind", here);
      assert.deepEqual([stateOf(next), answerIn(next)], ["COMPLETED", "Hi."]);
      assert.equal(stateOf(await a2a.get(asked.id)), "COMPLETED");
      assert.deepEqual([chat.runs, chat.script.refusals], [[], []]);
    });

    test("a retry, or a message in another context, cancels no prompt", async () => {
      const { a2a } = caller(app, binding, toolCalls(PAY));
      const asked = await a2a.send("Pay", { messageId: "m1" });
      await a2a.send("Something else");
      assert.deepEqual(await a2a.send("Pay", { messageId: "m1" }), asked);
    });

    test("the session routes can answer a prompt that was opened here", async () => {
      const { a2a, chat } = caller(app, binding, toolCalls(PAY), "Paid.");
      const asked = await a2a.send("Pay", here);
      await chat.owner.session("here").answer(promptsIn(asked)[0].approvalId, { result: true });
      assert.equal(answerIn(await a2a.reaches(asked.id, "COMPLETED")), "Paid.");
      assert.equal(chat.runs.length, 1);
    });

    test("a refund is approved in the inbox, and reads the same through /tasks", async () => {
      const replies = [toolCalls(REFUND), "Staff will look.", "Meanwhile.", "Refunded."];
      const { a2a, chat, tenant } = caller(app, binding, ...replies);
      chat.rule = () => STAFF;
      const waiting = await a2a.send("Refund A1", here);
      const { id } = waiting;
      assert.equal(stateOf(waiting), "AUTH_REQUIRED");
      assert.match(textIn(waiting.status.message), /staff/);
      assert.equal(await chat.owner.state(id), "awaiting_approval");
      const stream = await a2a.subscribe(id);

      const [item] = await tenant.staff.list("/inbox");
      const own = message([decision({ ...item, approvalId: item.id })], { taskId: id });
      await a2a.refuses("UNSUPPORTED_OPERATION", "SendMessage", { message: own });
      assert.equal(answerIn(await a2a.send("Anything else?", here)), "Meanwhile.");
      assert.deepEqual([item.taskId, chat.runs], [id, []]);

      assert.equal((await tenant.staff.decide(item, true)).status, 200);
      const task = await stream.end();
      assert.deepEqual(stream.states, ["AUTH_REQUIRED", "WORKING", "COMPLETED"]);
      assert.equal(answerIn(task), "Staff will look.\n\nRefunded.");
      assert.deepEqual(
        chat.runs.map(({ input }) => input),
        [REFUND.args],
      );
      const { body } = await chat.owner.get(`/tasks/${id}`);
      assert.deepEqual([body.taskId, body.state], [id, "completed"]);
      assert.equal(new Date(body.updatedAt).toISOString(), task.status.timestamp);
    });

    test("a sender's stream stays open through AUTH_REQUIRED, until a cancel by /tasks", async () => {
      const { a2a, chat, tenant } = caller(app, binding, toolCalls(REFUND));
      chat.rule = () => STAFF;
      const stream = await a2a.stream("Refund A1");
      const { id } = await stream.until((task) => stateOf(task) === "AUTH_REQUIRED");
      await chat.owner.post(`/tasks/${id}/cancel`);
      assert.equal(stateOf(await stream.end()), "CANCELED");
      await tenant.staff.listed("/inbox", 0);
    });
  });

  describe("listing", { concurrency: true }, () => {
    test("a listing agrees at once with what each call said, and has only A2A tasks", async () => {
      const { a2a, chat } = caller(app, binding, "Plain.", toolCalls(PAY), hang());
      const empty = { tasks: [], nextPageToken: "", pageSize: 50, totalSize: 0 };
      await chat.turn("Not over A2A");
      assert.deepEqual(await a2a.call("ListTasks"), empty);
      const agrees = async ({ id, contextId, status: { state, timestamp } }: Json) => {
        const tasks = [{ id, contextId, status: { state, timestamp } }];
        assert.deepEqual(await a2a.call("ListTasks"), { ...empty, tasks, totalSize: 1 });
      };
      const asked = await (await a2a.stream("Pay")).end();
      await agrees(asked);
      await agrees(await a2a.begin([decision(promptsIn(asked)[0], false)], { taskId: asked.id }));
      await agrees(await a2a.call("CancelTask", { id: asked.id }));
    });

    test("tasks come by their latest change, filtered and paged by cursor", async () => {
      const { a2a } = caller(app, binding, toolCalls(ASK), "B.", "C.", toolCalls(ASK));
      const tasks: Json[] = [];
      const send = async (fields: object) => {
        // Tasks that move in the same millisecond have no order to assert.
        await sleep(2);
        tasks.push(await a2a.send("Go", fields));
        return tasks.at(-1).id;
      };
      const [a, b, c, d] = [await send({}), await send(here), await send(here), await send({})];
      await send({ taskId: a });
      assert.deepEqual(await a2a.listed(), [a, d, c, b]);

      for (const [filter, expected] of [
        [here, [c, b]],
        [{ status: "TASK_STATE_INPUT_REQUIRED" }, [d]],
        [{ status: "TASK_STATE_REJECTED" }, []],
        [{ statusTimestampAfter: tasks[2].status.timestamp }, [a, d, c]],
        [{ ...here, status: 3, statusTimestampAfter: tasks[2].status.timestamp }, [c]],
      ] as const) {
        assert.deepEqual(await a2a.listed(filter), expected);
        const { totalSize } = await a2a.call("ListTasks", { ...filter, pageSize: 1 });
        assert.equal(totalSize, expected.length);
      }

      const first = await a2a.call("ListTasks", { pageSize: 2 });
      await send({});
      const next = await a2a.call("ListTasks", { pageSize: 2, pageToken: first.nextPageToken });
      assert.deepEqual(
        [...first.tasks, ...next.tasks].map(({ id }) => id),
        [a, d, c, b],
      );
      assert.deepEqual([next.nextPageToken, next.pageSize, next.totalSize], ["", 2, 5]);
    });

    test("history and artifacts are listed only when asked for", async () => {
      const { a2a } = caller(app, binding);
      const { artifacts, history, ...bare } = await a2a.send("Hi");
      for (const [params, expected] of [
        [{}, bare],
        [{ includeArtifacts: true }, { ...bare, artifacts }],
        [{ historyLength: 1 }, { ...bare, history: history.slice(1) }],
      ]) {
        assert.deepEqual((await a2a.call("ListTasks", params)).tasks, [expected]);
      }
    });
  });
});
