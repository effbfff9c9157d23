import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  assertRefused,
  bearer,
  type Chat,
  Client,
  dataOf,
  type Json,
  names,
  results,
  startApp,
  toolCalls,
  until,
} from "../support/app.ts";

const app = await startApp({ limits: { askRounds: 3 } });
const pay = (...amounts: number[]) =>
  toolCalls(...amounts.map((cents) => ({ name: "pay", args: { cents } })));
const look = toolCalls({ name: "look", args: { order: "A1" } });
const paid = (chat: Chat) => chat.runs.map(({ input }) => input.cents);

/** Starts a turn, and reads up to its first permission or ask. */
async function prompted(chat: Chat, event = "permission_request") {
  const stream = await chat.submit("Go", { receivePrompts: true });
  return { stream, prompt: (await stream.until(event)).data };
}

describe("approvals", { concurrency: 4 }, () => {
  test("parallel calls are decided one by one", async () => {
    const chat = app.chat(pay(1, 2), "One paid.");
    chat.rule = () => "caller";
    const { stream, prompt: first } = await prompted(chat);
    const second = (await stream.until("permission_request")).data;
    assert.deepEqual(
      (await chat.prompts()).map(({ event }) => event),
      [first, second],
    );
    assert.notEqual(first.preparedHash, second.preparedHash);
    await chat.answer(second.id, { result: true });
    await stream.until("tool_end");
    await chat.answer(first.id, { result: false });

    assert.deepEqual(results(await stream.all()), ["success", "denied"]);
    assert.deepEqual(paid(chat), [second.toolArgs.cents]);
    await chat.carriesOn();
  });

  test("of simultaneous answers one is taken, and the write runs once", async () => {
    const chat = app.chat(pay(1), "Paid.");
    chat.rule = () => "caller";
    const { stream, prompt } = await prompted(chat);
    const answers = await Promise.all(
      [1, 2, 3, 4].map(() => chat.answer(prompt.id, { result: true })),
    );
    assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 200, 200, 200]);
    await stream.until("complete");
    assert.deepEqual(paid(chat), [1]);
  });

  test("true covers one call, and allow-session the rest that are the caller's to allow", async () => {
    const chat = app.chat(pay(1), pay(2), "Paid.", pay(3), pay(1000), "Paid one.");
    chat.rule = ({ cents }) => (cents < 1000 ? "caller" : { deny: "Too much" });
    const { stream, prompt } = await prompted(chat);
    await chat.answer(prompt.id, { result: true });
    await chat.answer((await stream.until("permission_request")).data.id, {
      result: "allow-session",
    });
    await stream.until("complete");
    assert.deepEqual(results(await chat.turn("More")), ["success", "denied"]);
    assert.deepEqual(paid(chat), [1, 2, 3]);

    chat.script.reply(pay(4), "Not paid.");
    const token = bearer("acme", chat.script.id);
    const elsewhere = await new Client(app.server.url, { token }).turn("Pay");
    assert.deepEqual([results(elsewhere), paid(chat)], [["denied"], [1, 2, 3]]);
  });

  test("allow-session does not cover a role's approval", async () => {
    const chat = (await startApp({ admission: { token: "t" } })).chat(
      pay(1),
      pay(1000),
      "Paid one.",
    );
    chat.rule = ({ cents }) => (cents < 1000 ? "caller" : { role: "staff" });
    const { stream, prompt } = await prompted(chat);
    await chat.answer(prompt.id, { result: "allow-session" });
    await chat.answer((await stream.until("permission_request")).data.id, { result: false });
    assert.deepEqual([results(await stream.all()), paid(chat)], [["success", "denied"], [1]]);
  });

  for (const [what, rule, told] of [
    ["denies", () => ({ deny: "Closed on Sundays" }), /Closed on Sundays/],
    ["throws", () => Promise.reject(new Error("SECRET rule")), /not run/],
    ["gives true", () => true, /not run/],
    ["gives nothing", () => undefined, /not run/],
    ["gives an empty role", () => ({ role: "" }), /not run/],
  ] as const) {
    test(`a rule that ${what} rejects the call`, async () => {
      const chat = app.chat(pay(1), "I may not.");
      chat.rule = rule;
      const events = await chat.turn("Pay", { receivePrompts: true });
      assert.deepEqual([results(events), chat.runs], [["denied"], []]);
      assert.match(chat.sent.at(-1).content, told);
      assert.doesNotMatch(JSON.stringify([events, chat.sent]), /SECRET/);
      await chat.carriesOn();
    });
  }

  test("the rule runs again after the approval", async () => {
    const chat = app.chat(pay(1), "I may not.");
    chat.rule = () => "caller";
    const { stream, prompt } = await prompted(chat);
    chat.rule = () => ({ deny: "Already refunded" });
    await chat.answer(prompt.id, { result: true });
    assert.deepEqual([results(await stream.all()), chat.runs], [["denied"], []]);
  });

  test("a deploy that changes the tool's version voids the approval", async () => {
    const own = await startApp();
    const chat = own.chat(pay(1), "Paid.");
    chat.rule = () => "caller";
    const { stream, prompt } = await prompted(chat);
    await own.deploy({ payVersion: "2" });
    await chat.answer(prompt.id, { result: true });
    const resumed = await chat.events(stream.lastId);
    const again = (await resumed.until("permission_request")).data;
    assert.notEqual(again.preparedHash, prompt.preparedHash);
    // A repeat of the void answer approves nothing.
    assert.equal((await chat.answer(prompt.id, { result: true })).status, 200);
    assert.deepEqual([(await chat.prompts())[0].event.id, chat.runs], [again.id, []]);
    await chat.answer(again.id, { result: true });
    assert.deepEqual([results(await resumed.all()), paid(chat)], [["success"], [1]]);
  });

  test("a deploy that removes the tool fails the call, and the turn goes on", async () => {
    const own = await startApp();
    const chat = own.chat(pay(1), "I cannot pay any more.");
    chat.rule = () => "caller";
    const { stream, prompt } = await prompted(chat);
    await own.deploy({ payVersion: null });
    await chat.answer(prompt.id, { result: true });
    const rest = await (await chat.events(stream.lastId)).all();
    assert.deepEqual([results(rest), rest.at(-1)?.event, chat.runs], [["error"], "complete", []]);
    await chat.carriesOn();
  });
});

describe("a permission and an ask", { concurrency: true }, () => {
  const both = toolCalls(
    { name: "pay", args: { cents: 1 } },
    { name: "ask_user", args: { question: "Why?" } },
  );
  const assertRefusedBoth = async (chat: Chat) => {
    assert.deepEqual(chat.runs, []);
    assert.match(chat.sent.at(-1).content, /did not answer/);
    assert.deepEqual(await chat.prompts(), []);
    await chat.carriesOn();
  };

  for (const [what, headers] of [
    ["a plain turn", {}],
    ["an Idempotency-Key alone", { "idempotency-key": "k" }],
  ] as const) {
    test(`are refused at once and unseen with ${what}`, async () => {
      const chat = app.chat(both, "Never mind.");
      chat.rule = () => "caller";
      const events = await (await chat.submit("Go", {}, headers)).all();
      assert.deepEqual(names(events), [
        "tool_start",
        "tool_start",
        "tool_end",
        "tool_end",
        "text_delta",
        "complete",
      ]);
      assert(results(events).includes("denied"));
      await assertRefusedBoth(chat);
    });
  }

  test("lapse when no one answers", async () => {
    const chat = (await startApp({ limits: { promptMs: 200 } })).chat(both, "Too late.");
    chat.rule = () => "caller";
    const events = await chat.turn("Go", { receivePrompts: true });
    const resolved = dataOf(events, "prompt_resolved");
    assert.deepEqual(resolved.map(Object.keys), [["id"], ["id"]]);
    for (const { id } of resolved) assertRefused(await chat.answer(id, { result: true }), 404);
    await assertRefusedBoth(chat);
  });

  test("wait in a detached turn, and only /events carries them", async () => {
    const chat = app.chat(both, "Done.");
    chat.rule = () => "caller";
    const stream = await chat.submit("Go", { detach: true });
    await until(async () => (await chat.prompts()).length === 2);
    await stream.until("tool_start");
    const follower = await chat.events(stream.lastId);
    for (const { type, event } of await chat.prompts()) {
      await chat.answer(
        event.id,
        type === "ask_request"
          ? { response: { type: "answer", values: [], text: "Because" } }
          : { result: true },
      );
    }
    const ofPrompts = (name: string) => /request|resolved/.test(name);
    assert.deepEqual(names(await stream.all()).filter(ofPrompts), []);
    assert.equal(names(await follower.all()).filter(ofPrompts).length, 4);
    assert.deepEqual([paid(chat), chat.sent.at(-1).content], [[1], "Because"]);
  });
});

describe("asks", { concurrency: true }, () => {
  const options = ["a", "b", "c"].map((value) => ({ value, label: value, description: "d" }));
  const answer = (values: unknown, text?: unknown) => ({ type: "answer", values, text });

  test("a read is called again with its answers and its state", async () => {
    const pick = { title: "Pick", description: "Two", options, minSelect: 2, maxSelect: 2 };
    const pin = {
      title: "PIN",
      allowFreeText: true,
      allowEmpty: false,
      masked: true,
      placeholder: "0000",
    };
    const chat = app.chat(look, "Thanks.");
    chat.act = ({ state }) => (state ? { result: "ok" } : { asks: { pick, pin }, state: [1] });
    const { stream, prompt: first } = await prompted(chat, "ask_request");
    const second = (await stream.until("ask_request")).data;
    assert.deepEqual(
      [first.request, second.request],
      [
        { id: "pick", ...pick },
        { id: "pin", ...pin },
      ],
    );

    for (const response of [
      answer(["a"]),
      answer(["a", "b", "c"]),
      answer(["a", "a"]),
      answer(["a", "z"]),
      answer(["a", "b"], "free"),
      answer("a"),
      answer([1, 2]),
      { type: "other" },
      "a",
    ]) {
      assertRefused(await chat.answer(first.id, { response }), 400);
    }
    assertRefused(await chat.answer(second.id, { response: answer([], "") }), 400);
    const answers: Json = {
      pick: { type: "answer", values: ["c", "a"] },
      pin: { type: "cancelled" },
    };
    for (const { id, request } of [first, second])
      await chat.answer(id, { response: answers[request.id] });
    assert.deepEqual(results(await stream.all()), ["success"]);
    assert.deepEqual(
      chat.runs.map((run) => [run.answers, run.state]),
      [
        [{}, undefined],
        [answers, [1]],
      ],
    );
  });

  for (const [what, asks] of [
    ["keeps asking", { again: { title: "Again?" } }],
    ["keeps asking nothing", {}],
  ] as const) {
    test(`a read that ${what} fails at the askRounds limit`, async () => {
      const chat = app.chat(look, "I give up.");
      chat.act = () => ({ asks });
      assert.deepEqual([results(await chat.turn("Go")), chat.runs.length], [["error"], 4]);
      assert.match(chat.sent.at(-1).content, /askRounds/);
    });
  }
});
