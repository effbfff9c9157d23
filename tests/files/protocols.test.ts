// Files over `/chat`, A2A and MCP.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { A2a, ABOUT, message, overBoth, stateOf } from "../support/a2a.ts";
import {
  assertRefused,
  type Chat,
  type Json,
  mediaOf,
  startApp,
  toolCalls,
} from "../support/app.ts";
import { history, lines, partsOf, SDKS, stockPage } from "../support/chat.ts";
import { userOf } from "../support/mcp.ts";
import { jpeg, pdf, png } from "../support/media.ts";
import {
  assertGives,
  assertSees,
  attach,
  base64,
  blob,
  chatIn,
  follow,
  MCP,
  sha256,
  toldTo,
} from "./fixture.ts";
import { a2aClient, filePart, rawPart } from "./protocols.ts";

const app = await startApp({ a2a: ABOUT, mcp: MCP });
const look = () => toolCalls({ name: "look", args: { order: "1" } });

const fetched: unknown[] = [];
const elsewhere = createServer((request, response) => response.end(`${fetched.push(request.url)}`));
await once(elsewhere.listen(0, "127.0.0.1"), "listening");
after(() => elsewhere.close().closeAllConnections());
const FOREIGN = `http://127.0.0.1:${(elsewhere.address() as AddressInfo).port}/chair.png`;

function say({ owner, script }: Chat, ...messages: [id: string, ...parts: object[]][]) {
  const all = messages.map(([id, ...parts]) => ({ id, role: "user", parts }));
  const body = JSON.stringify({ id: script.id, messages: all, trigger: "submit-message" });
  const headers = { "content-type": "application/json" };
  return owner.fetch("/chat", { method: "POST", headers, body });
}

async function refusal(pending: Promise<Response>) {
  const response = await pending;
  return { status: response.status, body: await response.json() };
}

for (const [name, sdk] of Object.entries(SDKS)) {
  describe(`the stock chat of ${name}`, () => {
    test("sends files, and shows them after a reload, which it can post back", async () => {
      const [chat, photo, scan] = [chatIn(app), png(), pdf()];
      const page = await stockPage(sdk, chat);
      const files = [filePart(photo), filePart(scan, "bill.pdf", "application/pdf")];
      await page.sendMessage({ text: "It broke", files });
      assert.equal(page.error, undefined);
      assertSees(chat, photo, scan);

      const reloaded = await stockPage(sdk, chat);
      await sdk.validateUIMessages({ messages: reloaded.messages });
      const parts = partsOf(reloaded.messages, "file");
      const unlinked = (all: Json[]) => all.map((it) => [it.filename, it.mediaType]);
      assert.deepEqual(unlinked(parts), unlinked(files));
      await assertGives(follow(app, parts[0].url), photo);
      await assertGives(follow(app, parts[1].url), scan);

      // A link in a new message attaches its file again.
      await reloaded.sendMessage({ files: [parts[0]] });
      assert.equal(reloaded.error, undefined);
      assert.deepEqual(
        mediaOf(chat.sent.at(-1)).map(({ data }) => data),
        [photo],
      );
      await reloaded.regenerate();
      assert.deepEqual([reloaded.error, (await history(chat)).length], [undefined, 4]);
    });

    test("goes on when it posts ten photos of 3 MB back", async () => {
      const chat = chatIn(app);
      const page = await stockPage(sdk, chat);
      const photos = Array.from({ length: 10 }, () => jpeg({ bytes: 3_000_000 }));
      for (const some of [photos.slice(0, 5), photos.slice(5), []]) {
        const files = some.map((it) => filePart(it, "chair.jpg", "image/jpeg"));
        await page.sendMessage({ text: "And?", files });
        assert.equal(page.error, undefined);
      }
      assert.equal(lines(page.messages).at(-1), "assistant: Noted.");
      assert.equal(sha256(mediaOf(...chat.sent).at(-1)?.data ?? ""), sha256(photos[9]));
      const parts = partsOf(await history(chat), "file");
      assert.equal(parts.length, 10);
      await assertGives(follow(app, parts[0].url), photos[0]);
      chat.script.requests.length = 0;
    });

    test("shows a tool's file as it streams, and after a reload", async () => {
      const [chat, label] = [chatIn(app, look()), png()];
      chat.act = () => ({ content: ["Printed", blob(label, "label.png")] });
      const page = await stockPage(sdk, chat);
      await page.sendMessage({ text: "A label, please" });
      const stored = await history(chat);
      await sdk.validateUIMessages({ messages: stored });
      for (const messages of [page.messages, stored]) {
        const parts = partsOf(messages, "file");
        assert.deepEqual(
          parts.map(({ mediaType }) => mediaType),
          ["image/png"],
        );
        await assertGives(follow(app, parts[0].url), label);
      }
      await page.sendMessage({ text: "Thanks" });
      assert.equal(page.error, undefined);
    });
  });
}

describe("/chat", { concurrency: 4 }, () => {
  test("takes a retry for a repeat, and another photo for an edit", async () => {
    const [chat, photo, other] = [chatIn(app), png(), png()];
    const send = async (part: object) => {
      const response = await say(chat, ["m1", { type: "text", text: "Look" }, part]);
      assert.match(await response.text(), /Noted/);
    };
    await send(filePart(photo));
    await send(filePart(photo));
    await send(partsOf(await history(chat), "file")[0]);
    assert.equal(chat.script.requests.length, 1);
    await send(filePart(other));
    assertSees(chat, other);
    assert.equal((await history(chat)).length, 2);
  });

  test("types a file by its bytes", async () => {
    const chat = chatIn(app);
    await (await say(chat, ["m1", filePart(jpeg(), "a.html", "text/html")])).text();
    assert.equal(partsOf(await history(chat), "file")[0].mediaType, "image/jpeg");
  });

  test("refuses a foreign URL and never fetches it, and refuses broken Base64", async () => {
    const chat = chatIn(app);
    for (const url of [
      FOREIGN,
      "blob:chair",
      "data:image/png;base64,@@@@",
      "data:image/png;base64,",
    ]) {
      assertRefused(await refusal(say(chat, ["m1", { ...filePart(png()), url }])), 400);
    }
    assert.deepEqual([fetched, chat.script.requests, await history(chat)], [[], [], []]);
  });

  test("refuses another caller's link", async () => {
    const [owner, other] = [chatIn(app), chatIn(app)];
    await attach(owner, png());
    const [part] = partsOf(await history(owner), "file");
    assertRefused(await refusal(say(other, ["m1", part])), 400);
    assert.deepEqual(other.script.requests, []);
  });
});

overBoth((binding) => {
  const described = ({ filename, mediaType, raw }: Json) => [filename, mediaType, raw];

  test("A2A takes raw parts, and gives links to them in history", async () => {
    const [chat, photo, scan] = [chatIn(app), png({ bytes: 3_000_000 }), pdf()];
    const client = await a2aClient(chat, binding);
    const parts = [{ text: "It broke" }, rawPart(photo), rawPart(scan, "bill.pdf", "text/html")];
    const task = await client.send(parts, { messageId: "m1" });
    assert.equal(stateOf(task), "COMPLETED");
    assertSees(chat, photo, scan);
    assert.match(toldTo(chat), /It broke/);

    const files = (await client.get(task.id)).history[0].parts.filter(({ url }: Json) => url);
    assert.deepEqual(files.map(described), [
      ["chair.png", "image/png", undefined],
      ["bill.pdf", "application/pdf", undefined],
    ]);
    await assertGives(fetch(files[0].url), photo);
    assert.equal((await client.send(parts, { messageId: "m1" })).id, task.id);
    assert.equal(chat.script.requests.length, 1);
  });

  test("A2A has an artifact for each file that a tool returned, streamed or not", async () => {
    const [chat, label, bill] = [chatIn(app, look()), png(), pdf()];
    chat.act = () => ({ content: ["Printed", blob(label, "label.png"), blob(bill, "bill.pdf")] });
    const client = await a2aClient(chat, binding);
    const events = await client.stream([{ text: "A label, please" }]);
    const streamed = events.flatMap(
      (it) => it.task?.artifacts ?? it.artifactUpdate?.artifact ?? [],
    );
    for (const artifacts of [streamed, (await client.get(events[0].task.id)).artifacts]) {
      const files = artifacts.filter(({ artifactId }: Json) => artifactId !== "answer");
      assert.deepEqual(
        files.map(({ parts }: Json) => parts.map(described)),
        [[["label.png", "image/png", undefined]], [["bill.pdf", "application/pdf", undefined]]],
      );
      assert.notEqual(files[0].artifactId, files[1].artifactId);
      await assertGives(fetch(files[0].parts[0].url), label);
      await assertGives(fetch(files[1].parts[0].url), bill);
    }
  });

  test("A2A refuses a foreign URL and never fetches it, and refuses broken Base64", async () => {
    const chat = chatIn(app);
    const a2a = new A2a(binding, chat.owner);
    for (const part of [{ url: FOREIGN }, { raw: "@@@@" }]) {
      const sent = message([{ ...part, mediaType: "image/png" }]);
      const { error }: Json = await (await a2a.request("SendMessage", { message: sent })).json();
      assert.match(`${error?.code}`, /^(400|-32602|-32005)$/);
    }
    assert.deepEqual([fetched, chat.script.requests], [[], []]);
  });
});

test("A2A's card says that the agent takes files", async () => {
  const { body } = await chatIn(app).owner.get("/.well-known/agent-card.json");
  assert.match(`${body.defaultInputModes}`, /image\/(png|\*)|\*\/\*/);
});

describe("MCP", () => {
  const [photo, bill] = [png({ bytes: 3_000_000 }), pdf()];
  const sound = Buffer.concat([Buffer.from("RIFF\x24\x01\0\0WAVEfmt "), Buffer.alloc(284)]);
  const content = [
    "Printed",
    blob(photo, "label.png"),
    { type: "audio", data: base64(sound), mimeType: "audio/wav" },
    blob(bill, "bill.pdf"),
  ];

  function assertInline({ content: blocks, isError }: Json): void {
    assert(!isError, JSON.stringify(blocks).slice(0, 500));
    const files = blocks.filter(({ type }: Json) => type !== "text");
    assert.deepEqual(
      files.map(({ type, resource, ...block }: Json) => {
        const { mimeType, data, blob = data } = resource ?? block;
        return [type, mimeType.replace("/x-", "/"), sha256(Buffer.from(blob, "base64"))];
      }),
      [
        ["image", "image/png", sha256(photo)],
        ["audio", "audio/wav", sha256(sound)],
        ["resource", "application/pdf", sha256(bill)],
      ],
    );
    assert.match(files[2].resource.uri, /bill\.pdf/);
  }

  const ways: Record<string, [tool: string, args: Record<string, unknown>]> = {
    "a plain read": ["look", { order: "1" }],
    "a write": ["refund", { order: "1", cents: 1 }],
    ask: ["ask", { message: "A label, please" }],
  };
  for (const [way, [name, args]] of Object.entries(ways)) {
    test(`gives the files of ${way} inline, to the official client`, async () => {
      const chat = Object.assign(chatIn(app, look()), { act: () => ({ content }) });
      const client = new Client({ name: "test", version: "1.0.0" });
      const authProvider = { token: async () => chat.owner.access.token };
      const url = new URL("/mcp", app.server.url);
      await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
      after(() => client.close());
      assertInline(await client.callTool({ name, arguments: args }));
    });
  }

  test("gives the files of a task inline, after a kill", async () => {
    const chat = Object.assign(chatIn(app), { act: () => ({ content }) });
    const user = userOf(chat);
    const { taskId } = await user.call("refund", { order: "1", cents: 1 });
    assertInline((await user.reaches(taskId, "completed")).result);
    await app.deploy();
    assertInline((await user.get(taskId)).result);
  });
});
