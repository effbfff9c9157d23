import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import {
  assertRefused,
  assertTooLarge,
  bearer,
  type Chat,
  Client,
  EventStream,
  hang,
  startApp,
  toolCalls,
} from "../support/app.ts";
import { storedObjects } from "../support/disk.ts";

const MIB = 1024 * 1024;
const app = await startApp();
// Nothing but refusals is sent to this one, so its disk must stay empty.
const untouched = await startApp();

type Body = RequestInit["body"];

const send = (chat: Chat, path: string, body: Body, headers?: Record<string, string>) =>
  chat.fetch(path, { method: "POST", body, headers, duplex: "half" });
const nested = (depth: number) =>
  `{"prompt":"Hi","x":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}`;
const sized = (bytes: number) => '{"prompt":"Hi"}'.padEnd(bytes);
/** A body with no Content-Length. */
const chunked = (...pieces: (string | Uint8Array)[]) =>
  ReadableStream.from(pieces.map((piece) => Buffer.from(piece)));

const BAD_BODIES: [string, string, Body, number, RegExp][] = [
  ["no body", "/submit", undefined, 400, /^prompt is required$/],
  ...[
    "{}",
    '{"prompt":""}',
    '{"prompt":" \\n"}',
    '{"prompt":null}',
    '{"prompt":7}',
    '{"prompt":["a"]}',
  ].map((body): (typeof BAD_BODIES)[0] => [body, "/submit", body, 400, /^prompt is required$/]),
  [
    "a flag as text",
    "/submit",
    '{"prompt":"a","receivePrompts":"true"}',
    400,
    /^receivePrompts must be a boolean$/,
  ],
  ["a flag as a number", "/submit", '{"prompt":"a","detach":1}', 400, /^detach must be a boolean$/],
  [
    "a flag as a huge number",
    "/submit",
    '{"prompt":"a","queue":1e999}',
    400,
    /^queue must be a boolean$/,
  ],
  ["cut-off JSON", "/submit", '{"prompt":"a', 400, /JSON/],
  ["text after the JSON", "/submit", '{"prompt":"a"} x', 400, /JSON/],
  ["a form", "/submit", "prompt=Hi", 400, /JSON/],
  ["an array", "/submit", '["Hi"]', 400, /JSON object/],
  ["two prompts", "/submit", '{"prompt":"a","prompt":"b"}', 400, /prompt/],
  ["Latin-1", "/submit", Buffer.from('{"prompt":"café"}', "latin1"), 400, /UTF-8/],
  ["UTF-16", "/submit", Buffer.from('\ufeff{"prompt":"a"}', "utf16le"), 400, /UTF-8/],
  ["half an emoji", "/submit", '{"prompt":"\\ud83d"}', 400, /surrogate/],
  ["one level too deep", "/submit", nested(65), 400, /jsonDepth.*64/],
  ["far too deep", "/submit", nested(400_000), 400, /jsonDepth.*64/],
  ["a name as a number", "/command", '{"name":1}', 400, /^name is required$/],
  ["args as a list", "/command", '{"name":"echo","args":["a"]}', 400, /args/],
];

for (const [what, path, body, status, why] of BAD_BODIES) {
  test(`${path} refuses ${what}`, async () => {
    const response = await send(untouched.chat(), path, body);
    assertRefused({ status: response.status, body: await response.json() }, status, why);
    assert.deepEqual(storedObjects(untouched.server.disk), {});
  });
}

// The client holds back the rest, since one that is still sending may lose the answer to a reset.
for (const [what, length, sent] of [
  ["one byte too large", MIB + 1, 1],
  ["far too large", 4096 * MIB, 1],
  ["of unknown length", undefined, MIB + 1],
] as const) {
  test(`a body ${what} is refused before it has all come`, async () => {
    const headers = {
      authorization: `Bearer ${bearer("acme", "a")}`,
      ...(length && { "content-length": length }),
    };
    const upload = request(`${untouched.server.url}/submit`, { method: "POST", headers });
    upload.write(" ".repeat(sent));
    const [response] = await once(upload, "response");
    assertRefused(
      { status: response.statusCode, body: await json(response) },
      413,
      /bodyBytes.*1048576/,
    );
    upload.destroy();
    assert.deepEqual(storedObjects(untouched.server.disk), {});
  });
}

test("a bad name, id, cursor or page is refused, and wakes no object", async () => {
  const client = new Client(untouched.server.url, { token: bearer("acme", "a") });
  for (const [path, why] of [
    [`/sessions/${"n".repeat(513)}/messages`, /session name.*512/],
    [`/sessions/${"é".repeat(257)}/messages`, /session name.*512/],
    [`/sessions/${"n".repeat(12_000)}/messages`, /session name.*512/],
    ["/sessions/%ff/messages", /UTF-8/],
    ...["-1", "1.5", "many", "9".repeat(30)].map((limit) => [`/messages?limit=${limit}`, /limit/]),
    ["/messages?before=nope", /before/],
    ...["nope", "-1", "1.2.3", "💥", "9".repeat(5000)].map((cursor) => [
      `/events?after=${cursor}`,
      /cursor/,
    ]),
  ] as [string, RegExp][]) {
    assertRefused(await client.get(path), 400, why);
  }
  assertRefused(await client.get("/events", { "last-event-id": "nope" }), 400, /cursor/);
  for (const length of [513, 12_000]) {
    const long = "k".repeat(length);
    assertRefused(
      await client.post("/submit", { prompt: "a" }, { "idempotency-key": long }),
      400,
      /Idempotency-Key.*512/,
    );
    assertRefused(await client.answer(long, { result: true }), 400, /prompt id.*512/);
  }
  assert.deepEqual(storedObjects(untouched.server.disk), {});
});

test("what a busy session refuses leaves its storage as it was", async () => {
  const { chat: open, server } = await startApp({ limits: { queue: 1 } });
  const chat = open(toolCalls({ name: "pay", args: { cents: 5 } }));
  chat.rule = () => "caller";
  const key = { "idempotency-key": "k" };
  const stream = await chat.submit("Pay", { receivePrompts: true }, key);
  const { id } = (await stream.until("permission_request")).data;
  await chat.post("/submit", { prompt: "Next", queue: true });
  const before = storedObjects(server.disk);

  assertRefused(await chat.post("/submit", { prompt: "a" }, { "idempotency-key": "new" }), 409);
  assertRefused(await chat.post("/submit", { prompt: "a", queue: true }), 409);
  assertRefused(await chat.post("/submit", { prompt: "a" }, key), 422);
  assertRefused(await chat.answer(id, { response: { type: "cancelled" } }), 400);
  assertRefused(await chat.answer(`${id}9`, { result: true }), 404);
  assertRefused(await chat.post("/command", { name: "nope" }), 404);
  assert.equal((await chat.command("clear")).success, false);
  assert.deepEqual(storedObjects(server.disk), before);
});

const SCRIPTS = "é 漢字 עברית हिन्दी 👩‍👩‍👧 \0 \u2028 \r\n\r\ndata: x";
const UNTIDY: [string, Body, { path?: string; type?: string; prompt?: string }?][] = [
  ["curl's form content type", '{"prompt":"Hi"}', { type: "application/x-www-form-urlencoded" }],
  ["no content type", Buffer.from('{"prompt":"Hi"}')],
  ["a byte-order mark", '\ufeff{"prompt":"Hi"}'],
  ["Windows line ends", '\r\n{\r\n\t"prompt": "Hi"\r\n}\r\n'],
  ["nulls and unknown fields", '{"prompt":"Hi","detach":null,"__proto__":{"x":1e999}}'],
  ["a trailing slash", '{"prompt":"Hi"}', { path: "/submit/" }],
  ["a base URL's trailing slash", '{"prompt":"Hi"}', { path: "//submit?utm=1" }],
  ["the deepest body", nested(64)],
  ["the largest body", sized(MIB)],
  ["the largest body, chunked", chunked(sized(MIB - 1), " ")],
  [
    "any script, a byte at a time",
    chunked(
      ...[...Buffer.from(JSON.stringify({ prompt: SCRIPTS }))].map((byte) => Uint8Array.of(byte)),
    ),
    { prompt: SCRIPTS },
  ],
];

for (const [what, body, { path = "/submit", type, prompt = "Hi" } = {}] of UNTIDY) {
  test(`/submit takes ${what}`, async () => {
    const chat = app.chat(prompt);
    const response = await send(chat, path, body, type ? { "content-type": type } : {});
    assert.equal(response.status, 200);
    assert.equal((await new EventStream(response).all()).at(-1)?.data.response, prompt);
    assert.deepEqual(chat.sent.at(-1), { role: "user", content: prompt });
    assert.equal((await chat.get("/messages/")).body[0].content, prompt);
  });
}

test("a prompt of escapes that fills the body is stored whole", async () => {
  const chat = app.chat("Read.");
  chat.model = { contextWindow: 1_000_000 };
  const prompt = '"\n'.repeat(MIB / 4 - 4);
  await chat.turn(prompt);
  assert((await chat.messages())[0].content === prompt);
});

test("names and keys may be any text up to the limit, and none is taken for another", async () => {
  const token = bearer("acme", "namer");
  for (const session of [
    "n".repeat(512),
    "é".repeat(256),
    "a/b",
    "a%2Fb",
    "a b",
    "a+b",
    "💬",
    "sessions",
    "submit",
  ]) {
    const client = new Client(app.server.url, { token, session });
    const { id } = app.model.script("Hello.");
    await (await client.submit(id, {}, { "idempotency-key": "k".repeat(512) })).all();
    assert.deepEqual(
      (await client.messages()).map(({ content }) => content),
      [id, "Hello."],
    );
  }
});

test("a command may be typed with its slash, and /abort may have any body", async () => {
  const chat = app.chat(hang());
  assert.deepEqual(await chat.command(" /echo ", SCRIPTS), { message: SCRIPTS, success: true });
  const stream = await chat.submit("Go");
  assert.equal((await send(chat, "/abort/", "not JSON")).status, 200);
  assert.equal((await stream.all()).at(-1)?.event, "interrupted");
});

test("a client that sends all of a large body before it reads still gets its 413", async () => {
  const chat = untouched.chat();
  for (let round = 0; round < 10; round++) {
    await assertTooLarge(() => chat.post("/submit", { prompt: "a".repeat(8 << 20) }));
  }
});
