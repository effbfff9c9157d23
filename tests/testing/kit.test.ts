// `stayline/testing`, as a user calls it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type AgentOptions, createAgent, handOff, openai, pending, tool } from "stayline";
import { call, crashEverywhere, type Step, script, testAgent } from "stayline/testing";
import { z } from "zod";

const HOUR = 3_600_000;
const REFUND = call("refund", { cents: 5 });

async function open(steps: Step[], more: Partial<AgentOptions> = {}, rules: object = {}) {
  const agent = createAgent({
    name: "shop",
    system: "Be brief.",
    model: () => openai({ model: "real", baseUrl: undefined }),
    authenticate: ({ headers }) =>
      headers.has("authorization") ? { tenantId: "shop", actorId: "ann" } : null,
    askUser: true,
    tools: {
      refund: {
        ...tool({
          inputSchema: z.object({ cents: z.number() }),
          effect: "write",
          editable: ["cents"],
          execute: () => "Paid.",
        }),
        ...rules,
      },
      ship: tool({
        inputSchema: z.object({}),
        effect: "write",
        execute: () => pending({ timeoutMs: HOUR }),
      }),
      person: tool({
        inputSchema: z.object({}),
        effect: "read",
        execute: () => handOff({ role: "staff" }),
      }),
    },
    ...more,
  });
  const model = script(steps);
  const t = await testAgent(agent, { model, now: "2027-03-01T09:00:00Z" });
  const as = (actorId: string, ...roles: string[]) => t.as({ tenantId: "shop", actorId, roles });
  return { t, model, ann: as("ann"), sam: as("sam", "staff"), olga: as("olga", "operator") };
}

test("the model records what it was sent, and say gives the answer", async () => {
  const { t, model, ann } = await open([
    ["Paying.", REFUND],
    ({ messages }) => `Saw ${messages.length}.`,
  ]);
  assert.deepEqual(
    { ...(await ann.say("Refund it")), taskId: "" },
    { taskId: "", state: "completed", text: "Saw 3." },
  );
  assert.deepEqual(model.sent[0], {
    system: "Be brief.",
    messages: [{ role: "user", content: [{ type: "text", text: "Refund it" }] }],
    tools: ["refund", "ship", "person", "ask_user"],
  });
  assert.deepEqual(
    t.writes.map(({ tool, input, caller }) => [tool, input, caller.actorId]),
    [["refund", { cents: 5 }, "ann"]],
  );
  assert.deepEqual([model.remaining, t.log.map(({ event }) => event)], [0, ["task.ended"]]);
});

test("a script that runs out, or whose step throws, fails the test and says why", async () => {
  await assert.rejects((await open([])).ann.say("Hi"), /no step left for model call 1/);
  await assert.rejects(
    (await open([() => assert.fail("Wrong prompt")])).ann.say("Hi"),
    /Wrong prompt/,
  );
});

test("the clock rings each alarm at its own time, and not before", async () => {
  const { t, ann, sam } = await open(
    [REFUND, "Wait.", "Expired."],
    {},
    { approval: { role: "staff" } },
  );
  const { taskId } = await ann.say("Refund it");
  const [{ expiresAt = 0, createdAt }] = await sam.inbox();
  assert.deepEqual(
    [new Date(createdAt).toISOString().slice(0, 19), expiresAt - createdAt],
    ["2027-03-01T09:00:00", 24 * HOUR],
  );
  await t.advance({ hours: 23, minutes: 59 });
  assert.equal((await ann.task(taskId)).state, "awaiting_approval");
  await t.advance({ days: 30 });
  const { state, updatedAt } = await ann.task(taskId);
  assert.deepEqual([state, updatedAt, t.writes], ["completed", expiresAt, []]);
  await assert.rejects(t.advance({ hour: 1 } as never), /hour is not an option/);
  await assert.rejects(t.advance({ hours: -1 }), /only moves forward/);
});

test("an outage is retried only once time has passed", async (context) => {
  context.mock.method(console, "error", () => {});
  const { t, ann } = await open([new Error("Overloaded"), "Here."]);
  const { taskId, state } = await ann.say("Hi");
  assert.equal(state, "running");
  await t.advance({ seconds: 5 });
  assert.equal((await ann.result(taskId)).text, "Here.");
});

test("anyone can approve, edit, deny, answer and settle", async () => {
  const steps = [
    REFUND,
    "Wait.",
    "Paid.",
    REFUND,
    "No.",
    call("ask_user", { question: "Size?" }),
    call("ship"),
    "Soon.",
    "Sent.",
  ];
  const { t, model, ann, sam } = await open(steps, {}, { approval: ["caller", { role: "staff" }] });
  await ann.say("Refund it", { session: "a/b" });
  await assert.rejects(sam.approve(), /No approval waits on sam/);
  await ann.approve({ input: { cents: 3 } });
  await sam.approve();
  await ann.say("Again");
  await ann.deny();
  assert.deepEqual(
    t.writes.map(({ input }) => input),
    [{ cents: 3 }],
  );

  const { taskId } = await ann.say("Ship it");
  await ann.answer("Large");
  assert.match(JSON.stringify(model.sent.at(-1)), /Large/);
  await ann.settle(t.writes[1].actionId ?? "", { result: "Shipped." });
  assert.equal((await ann.result(taskId)).text, "Sent.");
});

test("a write that hangs is unknown after its time-out or a crash, until an operator says", async () => {
  for (const how of ["time", "crash"]) {
    const { t, ann, olga } = await open([REFUND, "Not sure.", "It was paid."]);
    t.hang("refund");
    assert.equal((await ann.say("Refund it")).state, "running");
    await (how === "time" ? t.advance({ minutes: 5 }) : t.crash());
    const [{ id, kind }] = await olga.inbox();
    await olga.decide(id, { outcome: "confirmed" });
    assert.deepEqual(
      [kind, t.writes.length, (await ann.messages()).at(-1)?.content],
      ["unknown", 1, "It was paid."],
    );
  }
});

test("fetch goes through authenticate and limit, and streams; the kit's own reads are not limited", async () => {
  const limited: string[] = [];
  const { t, ann } = await open(["Hello there."], {
    basePath: "/agent",
    limit: (_, { request }) => limited.push(request.method) > 0,
  });
  const submit = (headers = {}) =>
    t.fetch(
      new Request("http://localhost/agent/submit", {
        method: "POST",
        headers,
        body: '{"prompt":"Hi"}',
      }),
    );
  assert.equal((await submit()).status, 401);
  assert.match(await (await submit({ authorization: "ann" })).text(), /event: complete/);
  assert.deepEqual([(await ann.messages()).length, limited], [2, ["POST"]]);
});

test("it works with the runner's timers faked, and two tests share nothing", async (context) => {
  context.mock.timers.enable({ apis: ["setTimeout", "setInterval", "Date"] });
  const [one, two] = [await open(["One."]), await open(["Two."])];
  const said = await Promise.all([one.ann.say("Hi"), two.ann.say("Hi")]);
  await one.t.crash();
  assert.deepEqual(
    [said.map(({ text }) => text), (await two.ann.messages()).length],
    [["One.", "Two."], 2],
  );
});

test("a scenario with a prompt, an ask and a handoff gives the same conversation at every crash", async () => {
  const conversations = new Set<string>();
  const points = await crashEverywhere(async () => {
    const steps = [
      call("ask_user", { question: "Why?" }),
      REFUND,
      "Refused.",
      call("person"),
      "Bye.",
    ];
    const { ann, sam } = await open(steps, {}, { approval: "caller" });
    await ann.say("Refund it");
    await ann.answer("It broke");
    await ann.deny();
    await ann.say("A person, please");
    const [{ id }] = await sam.inbox();
    await sam.claim(id);
    await sam.reply(id, { text: "Hello." });
    await sam.release(id);
    await ann.say("Thanks");
    conversations.add(JSON.stringify((await ann.messages()).map(({ content }) => content)));
  });
  assert.equal(conversations.size, 1);
  assert(points.length > 40);
  assert.deepEqual(points.slice(0, 2), ["before commit 1", "after commit 1"]);
});

test("crashEverywhere names the crash at which a scenario fails", async () => {
  const failing = crashEverywhere(async () => {
    const { t, ann } = await open([REFUND, "Done."]);
    await ann.say("Refund it");
    assert.equal(t.writes.length, 1, "Nothing was paid");
  });
  await assert.rejects(failing, /^Error: With a crash after commit \d+: Nothing was paid/);
  await assert.rejects(
    crashEverywhere(() => {}),
    /must call testAgent/,
  );
});

test("crashEverywhere finds each wrong reconcile, with no assertion from the scenario", async (context) => {
  context.mock.method(console, "error", () => {});
  for (const [reconcile, why] of [
    [
      () => ({ outcome: "absent" }),
      /after refund ran: The reconcile of refund gave "absent", though its execute had succeeded/,
    ],
    [() => ({ outcome: "confirmed" }), /gave "confirmed", though its execute never ran/],
    [() => assert.fail("No such refund"), /The reconcile of refund threw: .*No such refund/],
  ] as const) {
    const scenario = async () =>
      (await open([REFUND, "Done."], {}, { reconcile })).ann.say("Refund it");
    await assert.rejects(crashEverywhere(scenario), why);
  }
});
