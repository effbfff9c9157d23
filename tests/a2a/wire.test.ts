import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  A2a,
  ABOUT,
  answerIn,
  caller,
  METHODS,
  message,
  overBoth,
  startReceiver,
  stateOf,
  Updates,
  VERSION,
} from "../support/a2a.ts";
import { Client, hold, type Json, startApp, textOf } from "../support/app.ts";

const receiver = await startReceiver();
const [OPTIONAL, REQUIRED] = ["urn:test:optional", "urn:test:required"];
const skills = [{ id: "refunds", name: "Refunds", description: "Refunds orders", tags: ["shop"] }];
const app = await startApp({
  a2a: {
    ...ABOUT,
    extended: true,
    pushOrigins: [receiver.origin],
    extensions: [{ uri: OPTIONAL }],
  },
});
/** It has no push and no extended card, and it demands an extension. */
const strict = await startApp({
  a2a: { ...ABOUT, skills, version: "2.1.0", extensions: [{ uri: REQUIRED, required: true }] },
  basePath: "/agents/shop",
  publicUrl: "https://shop.example",
});
const EXTENDED = { ...VERSION, "a2a-extensions": REQUIRED };
const CARD = "/.well-known/agent-card.json";

/** What `extendedCard` gives, by actor. */
const cards = new Map<string, () => unknown>();
app.hooks.card = ({ caller }) => cards.get(caller.actorId)?.();

/** Each key in a value, with what it holds. A part's `data` is the client's own. */
const entries = (value: Json): [string, Json][] =>
  Object.entries(typeof value === "object" && value ? value : {}).flatMap(([key, held]) =>
    key === "data" ? [] : [[key, held] as [string, Json], ...entries(held)],
  );

describe("the agent card", () => {
  test("is public, needs no version, and describes both bindings", async () => {
    const { status, body } = await new Client(app.server.url).get(CARD);
    const at = { url: `${app.server.url}/a2a`, protocolVersion: "1.0" };
    assert.equal(status, 200);
    assert.deepEqual(body, {
      name: "contract",
      ...ABOUT,
      version: "1.0.0",
      skills: [{ id: "contract", name: "contract", ...ABOUT, tags: ["chat"] }],
      supportedInterfaces: [
        { ...at, protocolBinding: "JSONRPC" },
        { ...at, protocolBinding: "HTTP+JSON" },
      ],
      capabilities: {
        streaming: true,
        pushNotifications: true,
        extendedAgentCard: true,
        extensions: [{ uri: OPTIONAL }],
      },
      defaultInputModes: [
        "text/plain",
        "application/json",
        "image/jpeg",
        "image/png",
        "image/gif",
        "image/webp",
        "application/pdf",
      ],
      defaultOutputModes: ["text/plain"],
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
      securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    });
  });

  test("stays at the root, and names the public URL with the base path", async () => {
    const { body } = await new Client(strict.server.url).get(CARD);
    assert.equal(body.supportedInterfaces[0].url, "https://shop.example/agents/shop/a2a");
    assert.deepEqual([body.skills, body.version], [skills, "2.1.0"]);
    assert(!body.capabilities.pushNotifications && !body.capabilities.extendedAgentCard);
  });

  test("can be cached and revalidated", async () => {
    const anyone = new Client(app.server.url);
    const { headers } = await anyone.get(CARD);
    assert.match(headers.get("cache-control") ?? "", /max-age=\d+/);
    // A server that compresses the card weakens its tag.
    const tagIn = (headers: Headers) => headers.get("etag")?.replace("W/", "") ?? "";
    const tag = tagIn(headers);
    for (const [sent, status] of [
      [tag, 304],
      [`"old", W/${tag}`, 304],
      ['"old"', 200],
    ] as const) {
      const response = await anyone.fetch(CARD, { headers: { "if-none-match": sent } });
      assert.deepEqual([response.status, tagIn(response.headers)], [status, tag]);
    }
  });

  test("and the endpoint are absent without the a2a option", async () => {
    const { owner } = (await startApp()).chat();
    assert.equal((await owner.get(CARD)).status, 404);
    assert.equal((await owner.get("/a2a/tasks", VERSION)).status, 404);
  });
});

overBoth((binding) => {
  describe("the error table", { concurrency: true }, () => {
    test("TASK_NOT_FOUND: a made-up task, a forged id and a missing push config", async () => {
      const { a2a } = caller(app, binding);
      const real = (await a2a.send("Hi")).id;
      const forged = real.replace(/\w(?=\w{12}$)/, (it: string) => (it === "0" ? "1" : "0"));
      for (const id of ["nonsense", forged]) {
        for (const method of ["GetTask", "CancelTask", "SubscribeToTask"]) {
          await a2a.refuses("TASK_NOT_FOUND", method, { id });
        }
        for (const method of METHODS.filter((it) => /Push/.test(it))) {
          const params = { taskId: id, id: "one", url: receiver.webhook().url };
          await a2a.refuses("TASK_NOT_FOUND", method, params);
        }
        for (const method of ["SendMessage", "SendStreamingMessage"]) {
          await a2a.refuses("TASK_NOT_FOUND", method, { message: message("Hi", { taskId: id }) });
        }
      }
      const missing = { taskId: real, id: "none" };
      await a2a.refuses("TASK_NOT_FOUND", "GetTaskPushNotificationConfig", missing);
    });

    test("TASK_NOT_CANCELABLE: a task that has completed", async () => {
      const { a2a } = caller(app, binding);
      const { id } = await a2a.send("Hi");
      await a2a.refuses("TASK_NOT_CANCELABLE", "CancelTask", { id });
      assert.equal(stateOf(await a2a.get(id)), "COMPLETED");
    });

    test("PUSH_NOTIFICATION_NOT_SUPPORTED: each use of push, with no origins listed", async () => {
      const { a2a, chat } = caller(strict, binding);
      const config = { taskId: "any", id: "one", url: receiver.webhook().url };
      for (const method of METHODS.filter((it) => /Push/.test(it))) {
        await a2a.refuses("PUSH_NOTIFICATION_NOT_SUPPORTED", method, config, EXTENDED);
      }
      const send = {
        message: message("Hi"),
        configuration: { taskPushNotificationConfig: config },
      };
      await a2a.refuses("PUSH_NOTIFICATION_NOT_SUPPORTED", "SendMessage", send, EXTENDED);
      assert.deepEqual(chat.script.requests, []);
    });

    test("UNSUPPORTED_OPERATION: a task that has ended, and an undeclared extended card", async () => {
      const { a2a } = caller(app, binding);
      const { id } = await a2a.send("Hi");
      await a2a.refuses("UNSUPPORTED_OPERATION", "SubscribeToTask", { id });
      for (const method of ["SendMessage", "SendStreamingMessage"]) {
        const params = { message: message("More", { taskId: id }) };
        await a2a.refuses("UNSUPPORTED_OPERATION", method, params);
      }
      const plain = caller(strict, binding).a2a;
      await plain.refuses("UNSUPPORTED_OPERATION", "GetExtendedAgentCard", {}, EXTENDED);
    });

    test("CONTENT_TYPE_NOT_SUPPORTED: a URL, even beside text", async () => {
      const { a2a, chat } = caller(app, binding);
      const file = receiver.webhook();
      for (const part of [{ url: file.url, mediaType: "image/png" }, { url: file.url }]) {
        const params = { message: message([{ text: "See this" }, part]) };
        await a2a.refuses("CONTENT_TYPE_NOT_SUPPORTED", "SendMessage", params);
      }
      assert.deepEqual([chat.script.requests, file.posts, await a2a.listed()], [[], [], []]);
    });

    for (const [name, why, give] of [
      ["INVALID_AGENT_RESPONSE", "gives no object", () => ["a list"]],
      ["EXTENDED_AGENT_CARD_NOT_CONFIGURED", "gives null", () => null],
      ["EXTENDED_AGENT_CARD_NOT_CONFIGURED", "gives nothing", () => undefined],
      ["internal", "throws", () => Promise.reject(new Error("SECRET"))],
    ] as const) {
      test(`${name}: extendedCard ${why}`, async () => {
        const { a2a, chat } = caller(app, binding);
        cards.set(chat.script.id, give);
        assert.doesNotMatch((await a2a.refuses(name, "GetExtendedAgentCard")).message, /SECRET/);
      });
    }

    test("EXTENSION_SUPPORT_REQUIRED: until the header names it", async () => {
      const { a2a } = caller(strict, binding);
      for (const headers of [VERSION, { ...VERSION, "a2a-extensions": OPTIONAL }]) {
        await a2a.refuses("EXTENSION_SUPPORT_REQUIRED", "ListTasks", {}, headers);
      }
      assert.equal((await a2a.call("ListTasks", {}, EXTENDED)).totalSize, 0);
    });

    test("VERSION_NOT_SUPPORTED: any major and minor but 1.0, or none", async () => {
      const { a2a } = caller(app, binding);
      await a2a.refuses("VERSION_NOT_SUPPORTED", "ListTasks", {}, {});
      for (const version of ["", "0.3", "1.1", "1.01", "2.0", "one"]) {
        await a2a.refuses("VERSION_NOT_SUPPORTED", "ListTasks", {}, { "a2a-version": version });
      }
      await a2a.call("ListTasks", {}, { "a2a-version": "1.0.1" });
      await a2a.call("ListTasks", {}, {}, "A2A-Version=1.0");
    });

    test("a body that is not JSON, and an unknown method", async () => {
      const { a2a, chat } = caller(app, binding);
      const path = binding === "JSONRPC" ? "/a2a" : "/a2a/message:send";
      const response = await chat.owner.fetch(path, {
        method: "POST",
        headers: VERSION,
        body: "{",
      });
      await a2a.assertError("unparsable", response, null);
      await a2a.refuses("method", "Dance");
      const plain = caller(strict, binding).a2a;
      await plain.refuses("method", "PatchTaskPushNotificationConfig", {}, EXTENDED);
    });

    const sending = (fields: object) => ({ message: message("Hi", fields) });
    const configured = (configuration: unknown) => ({ message: message("Hi"), configuration });
    for (const [method, field, params] of [
      ["SendMessage", "message", {}],
      ["SendMessage", "message", { message: "Hi" }],
      ["SendMessage", "message.messageId", sending({ messageId: undefined })],
      ["SendMessage", "message.messageId", sending({ messageId: "x".repeat(513) })],
      ["SendMessage", "message.contextId", sending({ contextId: 5 })],
      ["SendMessage", "message.role", sending({ role: undefined })],
      ["SendMessage", "message.role", sending({ role: "ROLE_AGENT" })],
      ["SendMessage", "message.role", sending({ role: "user" })],
      ["SendMessage", "message.parts", sending({ parts: [{ text: " " }] })],
      ["SendMessage", "message.parts[0].text", sending({ parts: [{ text: 5 }] })],
      ["SendMessage", "message.parts[0].text", sending({ parts: [{ text: "\ud800" }] })],
      ["SendMessage", "configuration.historyLength", configured({ historyLength: -1 })],
      ["SendMessage", "configuration.returnImmediately", configured({ returnImmediately: "so" })],
      ["GetTask", "historyLength", { id: "any", historyLength: -1 }],
      ["GetTask", "historyLength", { id: "any", historyLength: 1.5 }],
      ["ListTasks", "pageSize", { pageSize: 0 }],
      ["ListTasks", "pageSize", { pageSize: 101 }],
      ["ListTasks", "pageToken", { pageToken: "nonsense" }],
      ["ListTasks", "status", { status: "TASK_STATE_DANCING" }],
      ["ListTasks", "status", { status: 9 }],
      ["ListTasks", "statusTimestampAfter", { statusTimestampAfter: "yesterday" }],
    ] as const) {
      test(`invalid parameters: ${method} with a bad ${field}`, async () => {
        const { details } = await caller(app, binding).a2a.refuses("invalid", method, params);
        const [info, { "@type": type, fieldViolations }] = details;
        assert.equal(info.reason, "INVALID_PARAMS");
        assert.equal(type, "type.googleapis.com/google.rpc.BadRequest");
        assert.equal(fieldViolations[0].field, field);
        assert.match(fieldViolations[0].description, /\w/);
      });
    }
  });

  describe("the JSON rules", { concurrency: true }, () => {
    test("a task has camelCase keys, enum names and nothing that is unset", async () => {
      const { a2a } = caller(app, binding, "Hello.");
      const task = await a2a.send("Hi", { messageId: "m1", contextId: "c1" });
      const ids = { contextId: "c1", taskId: task.id };
      const { messageId } = task.history[1];
      assert.deepEqual(task, {
        id: task.id,
        contextId: "c1",
        status: { state: "TASK_STATE_COMPLETED", timestamp: task.status.timestamp },
        artifacts: [{ artifactId: "answer", parts: [{ text: "Hello." }] }],
        history: [
          { messageId: "m1", ...ids, role: "ROLE_USER", parts: [{ text: "Hi" }] },
          { messageId, ...ids, role: "ROLE_AGENT", parts: [{ text: "Hello." }] },
        ],
      });
      assert.match(messageId, /\w/);
    });

    test("events have one variant, no kind or final, and no default values", async () => {
      const stream = await caller(app, binding, "One two three").a2a.stream("Hi");
      await stream.end();
      assert(stream.chunks.length > 0);
      for (const [key, value] of entries(stream.seen)) {
        assert.doesNotMatch(key, /_|^kind$|^final$/);
        assert(![null, false].includes(value) && JSON.stringify(value) !== "[]", key);
      }
    });

    test("snake_case keys, enum numbers and quoted integers are accepted", async () => {
      const { a2a } = caller(app, binding);
      const { task } = await a2a.call("SendMessage", {
        message: { message_id: "m1", context_id: "c1", role: 1, parts: [{ text: "Hi" }] },
        configuration: { history_length: "1", return_immediately: false },
      });
      assert.deepEqual([task.contextId, task.history.length], ["c1", 1]);
      const filter = { context_id: "c1", page_size: "3", include_artifacts: true };
      const page = await a2a.call("ListTasks", { ...filter, status: 3 });
      assert.deepEqual([page.pageSize, page.tasks.map(answerIn)], [3, ["Noted."]]);
      assert.deepEqual(await a2a.listed({ status: 2 }), []);
      assert.deepEqual(await a2a.listed({ status: "3.0" }), [task.id]);
      assert.deepEqual(await a2a.listed({ context_id: "c2" }), []);
      assert.deepEqual(await a2a.listed({ status: 0 }), [task.id]);
    });

    test("null is absent, except as data", async () => {
      const { a2a } = caller(app, binding);
      const parts = [{ text: "Hi", raw: null, url: null, metadata: null }, { data: null }];
      const absent = { taskId: null, contextId: null, metadata: null, extensions: null };
      const task = await a2a.send(parts, absent, { historyLength: null, returnImmediately: null });
      assert.deepEqual(task.history[0].parts, [{ text: "Hi" }, { data: null }]);
      assert.deepEqual(await a2a.get(task.id), task);
      await a2a.refuses("invalid", "SendMessage", { message: message([{ text: null }]) });
    });

    test("unknown keys are ignored", async () => {
      const { a2a } = caller(app, binding);
      const extra = { kind: "text", future: { a: 1 } };
      const sent = message([{ text: "Hi", ...extra }], extra);
      const { task } = await a2a.call("SendMessage", {
        message: sent,
        configuration: extra,
        extra,
      });
      assert.equal(answerIn(await a2a.get(task.id, { future: "yes" })), "Noted.");
    });

    test("an empty id is an absent one, and a required list needs an element", async () => {
      const { a2a } = caller(app, binding);
      const task = await a2a.send("Hi", { taskId: "", contextId: "" });
      assert.match(task.contextId, /\w/);
      assert.deepEqual(await a2a.listed({ contextId: "", pageToken: "" }), [task.id]);
      await a2a.refuses("invalid", "SendMessage", { message: message("Hi", { messageId: "" }) });
      await a2a.refuses("invalid", "SendMessage", { message: message([]) });
    });

    test("a part has exactly one variant", async () => {
      const { a2a } = caller(app, binding);
      for (const part of [
        {},
        { kind: "text" },
        { text: "a", data: {} },
        { text: "a", raw: "YQ" },
      ]) {
        await a2a.refuses("invalid", "SendMessage", { message: message([part]) });
      }
    });

    test("bytes in any base64 are a file, and not a malformed part", async () => {
      const { a2a } = caller(app, binding);
      for (const raw of ["+/8=", "+/8", "-_8=", "-_8"]) {
        const { history } = await a2a.send([{ raw }]);
        const stored = await fetch(history[0].parts[0].url);
        assert.deepEqual([...new Uint8Array(await stored.arrayBuffer())], [0xfb, 0xff]);
      }
    });

    test("timestamps are UTC, with the fraction optional", async () => {
      const { a2a } = caller(app, binding);
      const { id, status } = await a2a.send("Hi");
      assert.match(status.timestamp, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/);
      assert(Math.abs(Date.parse(status.timestamp) - Date.now()) < 60_000);
      const since = (statusTimestampAfter: string) => a2a.listed({ statusTimestampAfter });
      assert.deepEqual(await since(status.timestamp.replace(/\.\d+/, "")), [id]);
      assert.deepEqual(await since(status.timestamp.replace("Z", "000001Z")), []);
      assert.deepEqual(await since("9999-01-01T00:00:00Z"), []);
    });

    test("metadata is any object, and nothing else", async () => {
      const { a2a } = caller(app, binding);
      const places = (metadata: unknown) => [
        { message: message("Hi"), metadata },
        { message: message("Hi", { metadata }) },
        { message: message([{ text: "Hi", metadata }]) },
      ];
      for (const params of places({ deep: [1, { snake_key: null }] })) {
        assert.equal(stateOf((await a2a.call("SendMessage", params)).task), "COMPLETED");
      }
      for (const params of places([1])) await a2a.refuses("invalid", "SendMessage", params);
      await a2a.refuses("invalid", "CancelTask", { id: (await a2a.listed())[0], metadata: 1 });
    });

    test("data is any JSON, and reaches the model beside the text", async () => {
      const { a2a, chat } = caller(app, binding);
      const values = [{ order_id: "A\n1 é😀" }, [1, 2.5], "words", 42, false];
      const parts = [{ text: "Look:" }, ...values.map((data) => ({ data }))];
      const task = await (await a2a.stream(parts)).end();
      assert.deepEqual(task.history[0].parts, parts);
      for (const piece of ["Look:", ...values.map((it) => JSON.stringify(it))]) {
        assert(textOf(chat.sent.at(-1)).includes(piece), piece);
      }
    });
  });

  test("every operation needs credentials, and gets a challenge", async () => {
    const nobody = new A2a(binding, new Client(app.server.url));
    for (const method of METHODS) {
      const { status, headers } = await nobody.request(method, { id: "a", taskId: "a" });
      assert.deepEqual([status, headers.get("www-authenticate")], [401, "Bearer"], method);
    }
  });

  test("extensions that are declared are echoed, and others are ignored", async () => {
    const { a2a } = caller(app, binding);
    const headers = { ...VERSION, "a2a-extensions": `urn:test:unknown, ${OPTIONAL}` };
    for (const method of ["ListTasks", "SendMessage", "SendStreamingMessage"]) {
      const response = await a2a.request(method, { message: message("Hi") }, headers);
      assert.equal(response.headers.get("a2a-extensions"), OPTIONAL);
      assert.doesNotMatch(await response.text(), /"error"/);
    }
    assert.equal((await a2a.request("ListTasks")).headers.get("a2a-extensions"), null);
  });

  test("the extended card is the public one, with this caller's changes", async () => {
    const { a2a, chat } = caller(app, binding);
    cards.set(chat.script.id, () => ({ skills }));
    const { body } = await chat.owner.get(CARD);
    assert.deepEqual(await a2a.call("GetExtendedAgentCard"), { ...body, skills });
  });
});

test("JSON-RPC echoes an id with its type, and refuses a bad envelope", async () => {
  const { a2a, chat } = caller(app, "JSONRPC");
  const good = { jsonrpc: "2.0", id: 7, method: "ListTasks" };
  for (const id of ["7", "", 0, -7]) {
    const { body } = await chat.owner.post("/a2a", { ...good, id }, VERSION);
    assert.deepEqual([body.id, body.result.tasks], [id, []]);
  }
  for (const [name, id, sent] of [
    ["envelope", null, [good]],
    ["envelope", null, { ...good, id: {} }],
    ["envelope", null, { ...good, id: undefined }],
    ["envelope", 7, { ...good, jsonrpc: "1.0" }],
    ["envelope", 7, { ...good, method: 1 }],
    ["invalid", 7, { ...good, params: [] }],
    ["invalid", 7, { ...good, method: "GetTask" }],
  ] as const) {
    a2a.assertErrorBody(name, (await chat.owner.post("/a2a", sent, VERSION)).body, id);
  }
});

test("HTTP+JSON has its own media type, subscribes by GET, and cancels with no body", async () => {
  const { a2a, chat } = caller(app, "HTTP+JSON", hold());
  const headers = { ...VERSION, "content-type": "application/a2a+json" };
  const params = { message: message("Hi"), configuration: { returnImmediately: true } };
  const sent = await chat.owner.post("/a2a/message:send", params, headers);
  assert.equal(sent.headers.get("content-type"), "application/a2a+json");
  const path = `/a2a/tasks/${sent.body.task.id}`;
  const stream = new Updates(a2a, await chat.owner.fetch(`${path}:subscribe`, { headers }));
  assert.equal(
    stateOf((await chat.owner.post(`${path}:cancel`, undefined, VERSION)).body),
    "CANCELED",
  );
  assert.equal(stateOf(await stream.end()), "CANCELED");
});
