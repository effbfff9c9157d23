// A read that the page runs, through the AI SDK's own `onToolCall` and `addToolOutput`.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Chat, type Json, startApp, textOf, toolCalls, until } from "../support/app.ts";
import {
  followedPage,
  lines,
  type Page,
  partsOf,
  SDKS,
  stockPage,
  survivesReload,
} from "../support/chat.ts";

const app = await startApp({ shapedTools: true });

const LOCATE = { name: "locate", args: {} };
const heard = (chat: Chat): string => textOf(chat.sent.findLast(({ role }) => role === "tool"));
const answered = (page: Page) =>
  until(() => page.status === "ready" && lines(page.messages).at(-1)?.includes("Found you."));

for (const [name, sdk] of Object.entries(SDKS)) {
  /** A stock page, and the calls that it is told to run. */
  async function open(chat: Chat, result?: object) {
    const calls: Json[] = [];
    const give = (given: object, { toolCallId } = calls.at(-1)) =>
      page.addToolOutput({ tool: "locate", toolCallId, ...given } as never);
    const page = await stockPage(sdk, chat, {
      sendAutomaticallyWhen: (it) =>
        sdk.lastAssistantMessageIsCompleteWithToolCalls(it) ||
        sdk.lastAssistantMessageIsCompleteWithApprovalResponses(it),
      onToolCall({ toolCall }) {
        calls.push(toolCall);
        if (result) void give(result);
      },
    });
    return { page, calls, give };
  }

  describe(name, () => {
    test("the page gets the validated input once, and the model the validated result", async () => {
      const chat = app.chat(
        toolCalls({ name: "look", args: { order: "1" } }, LOCATE),
        "Found you.",
      );
      const { page, calls } = await open(chat, { output: { city: " Lyon ", extra: 1 } });
      await page.sendMessage({ text: "Where am I?" });
      await answered(page);
      assert.deepEqual(
        calls.map(({ toolName, input }) => [toolName, input]),
        [["locate", { accuracy: "city" }]],
      );
      assert.deepEqual([heard(chat), page.error], ['{"city":"Lyon"}', undefined]);
      await survivesReload(sdk, page, chat);
    });

    test("an invalid result and an error each fail the call, and the turn goes on", async () => {
      for (const [result, why] of [
        [{ output: { city: 5 } }, /^The page gave an invalid result:\ncity: /],
        [{ state: "output-error", errorText: "No permission" }, /^The page failed: No permission$/],
      ] as const) {
        const chat = app.chat(toolCalls(LOCATE), "Found you.");
        const { page } = await open(chat, result);
        await page.sendMessage({ text: "Where am I?" });
        await answered(page);
        assert.match(heard(chat), why);
      }
    });

    test("the wait survives a restart, and a reloaded page is asked again", async () => {
      const chat = app.chat(["Looking.", toolCalls(LOCATE)], "Found you.");
      await (await open(chat)).page.sendMessage({ text: "Where am I?" });
      assert.deepEqual(await chat.prompts(), []);
      await app.deploy();
      const { page, calls } = await open(chat, { output: { city: "Lyon" } });
      await page.resumeStream();
      await answered(page);
      assert.deepEqual([calls.length, heard(chat)], [1, '{"city":"Lyon"}']);
      await survivesReload(sdk, page, chat);
    });

    test("two calls beside an approval each get their own result", async () => {
      const chat = app.tenant().customer("caller");
      chat.script.reply(
        toolCalls(
          LOCATE,
          { name: "pay", args: { cents: 5 } },
          { ...LOCATE, args: { accuracy: "street" } },
        ),
        "Found you.",
      );
      const { page, calls, give } = await open(chat);
      await page.sendMessage({ text: "Pay" });
      for (const call of calls.toReversed())
        await give({ output: { city: call.input.accuracy } }, call);
      const isSettled = ({ providerExecuted }: Json) => providerExecuted;
      await until(
        () => page.status === "ready" && partsOf(page.messages, "tool-locate").every(isSettled),
      );
      await page.addToolApprovalResponse({
        id: partsOf(page.messages, "tool-pay")[0].approval.id,
        approved: true,
      });
      await answered(page);
      assert.deepEqual(chat.sent.slice(-3).map(textOf), [
        '{"city":"city"}',
        "done",
        '{"city":"street"}',
      ]);
    });

    test("a new message ends the wait", async () => {
      const chat = app.chat(toolCalls(LOCATE), "I could not tell.", "Found you.");
      const { page } = await open(chat);
      await page.sendMessage({ text: "Where am I?" });
      await page.sendMessage({ text: "In Lyon." });
      await answered(page);
      assert.equal(heard(chat), "The page did not answer.");
    });
  });
}

test("a page with chatTransport runs it once after a reload, however long it takes", async () => {
  const [chat, sdk] = [app.chat(toolCalls(LOCATE), "Found you."), SDKS["ai 7"]];
  await (await stockPage(sdk, chat)).sendMessage({ text: "Where am I?" });
  const calls: string[] = [];
  const { page, network } = followedPage(sdk, chat, undefined, {
    sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall: ({ toolCall }) => void calls.push(toolCall.toolCallId),
  });
  let reloads = 0;
  network.deliverHistory = () => (reloads += calls.length);
  await until(() => reloads > 0);
  await sleep(200);
  await page.addToolOutput({ tool: "locate", toolCallId: calls[0], output: { city: "Lyon" } });
  await answered(page);
  assert.deepEqual([calls.length, heard(chat)], [1, '{"city":"Lyon"}']);
});

test("a page cannot supply the result of any other prompt", async () => {
  const chat = app.tenant().customer("caller");
  const { data } = await (
    await chat.begin([{ name: "pay", args: { cents: 5 } }], { detach: true, receivePrompts: true })
  ).until("permission_request");
  const part = {
    type: "tool-pay",
    state: "output-available",
    output: "Paid",
    callProviderMetadata: { stayline: { promptId: data.id } },
  };
  const { status } = await chat.owner.post("/chat", {
    id: chat.script.id,
    message: { id: "a", role: "assistant", parts: [part] },
  });
  assert.deepEqual([status, chat.runs, (await chat.prompts()).length], [400, [], 1]);
});

test("where there is no page, it is hidden and refused", async () => {
  const chat = app.tenant().customer();
  await chat.call(LOCATE.name, LOCATE.args);
  assert.doesNotMatch(JSON.stringify(chat.script.requests[0].wire.tools), /locate/);
  assert.equal(heard(chat), "There is no tool named locate.");
});
