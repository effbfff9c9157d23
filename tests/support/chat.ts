// The AI SDK's own chat classes, with no framework around them.

import assert from "node:assert/strict";
import { after } from "node:test";
import * as ai7 from "ai";
import * as ai6 from "ai6";
import { chatTransport } from "stayline/chat";
import { type Chat, type Json, until } from "./app.ts";

export const SDKS = { "ai 6": ai6 as unknown as typeof ai7, "ai 7": ai7 };

type Sdk = typeof ai7;
type Init = Pick<ai7.ChatInit<ai7.UIMessage>, "onToolCall" | "sendAutomaticallyWhen">;
export type Page = ai7.AbstractChat<ai7.UIMessage>;

function page(
  sdk: Sdk,
  id: string,
  transport: ai7.ChatTransport<ai7.UIMessage>,
  init?: Init,
): Page {
  const state: ai7.ChatState<ai7.UIMessage> = {
    status: "ready",
    error: undefined,
    messages: [],
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
    snapshot: structuredClone,
  };
  const sendAutomaticallyWhen = sdk.lastAssistantMessageIsCompleteWithApprovalResponses;
  return new (class extends sdk.AbstractChat<ai7.UIMessage> {})({
    id,
    state,
    transport,
    sendAutomaticallyWhen,
    ...init,
  });
}

export const userMessage = (id: string, text: string) => ({
  id,
  role: "user",
  parts: [{ type: "text", text }],
});

export const history = async ({ owner, script }: Chat): Promise<Json[]> =>
  (await owner.get(`/chat/${script.id}/messages`)).body;

/** A page with the stock transport, freshly loaded. */
export async function stockPage(sdk: Sdk, chat: Chat, init?: Init): Promise<Page> {
  const { url, access } = chat.owner;
  const headers = { authorization: `Bearer ${access.token}` };
  const loaded = page(
    sdk,
    chat.script.id,
    new sdk.DefaultChatTransport({ api: `${url}/chat`, headers }),
    init,
  );
  loaded.messages = await history(chat);
  return loaded;
}

/** A page with our transport, which follows it until the test ends. */
export function followedPage(
  sdk: Sdk,
  { owner, script }: Chat,
  attempts = Number.POSITIVE_INFINITY,
  init?: Init,
) {
  const posted: Json[] = [];
  const network = { deliverHistory: (): unknown => undefined };
  const transport = chatTransport({
    id: script.id,
    url: owner.url,
    token: owner.access.token,
    retry: { attempts, minMs: 10, maxMs: 50 },
    async fetch(url, init) {
      if (typeof init.body === "string") posted.push(JSON.parse(init.body));
      const response = await fetch(url, init);
      if (/\/messages$/.test(`${url}`)) await network.deliverHistory();
      return response;
    },
  });
  const followed = page(sdk, script.id, transport, init);
  after(transport.follow(followed));
  return { page: followed, transport, posted, network };
}

/** Each message as a line: its role, its words, and the state of each other part. */
export const lines = (messages: Json[]): string[] =>
  messages.map(({ role, parts }) => `${role}: ${parts.flatMap(describe).join(" | ")}`);

function describe({ type, text, state, data }: Json): string[] {
  if (type === "step-start") return [];
  if (type === "text") return [text];
  if (type === "file") return [type];
  return [type === "reasoning" ? `(${text})` : `${type} ${state ?? data.state}`];
}

export const partsOf = (messages: Json[], type: string): Json[] =>
  messages.flatMap(({ parts }) => parts).filter((part) => part.type === type);

/** Waits for a page to come to rest, showing these lines. */
export async function shows(page: Page, ...expected: string[]): Promise<void> {
  const seen = () => [page.status, ...lines(page.messages)];
  await until(() => `${seen()}` === `${["ready", ...expected]}`).catch(() => {});
  assert.deepEqual(seen(), ["ready", ...expected], page.error?.message);
}

/** Asserts that a reload would show what the page does, in messages that the SDK finds valid. */
export async function survivesReload(sdk: Sdk, page: Page, chat: Chat): Promise<void> {
  const stored = await history(chat);
  await sdk.validateUIMessages({ messages: stored });
  assert.deepEqual(essence(stored), essence(page.messages));
}

const essence = (messages: Json[]) =>
  messages.map(({ id, role, parts }) => ({
    id,
    role,
    data: parts.filter(({ data }: Json) => data),
    parts: parts
      .filter(({ data }: Json) => !data)
      .map(({ type, text, state, toolCallId, input, output, errorText }: Json) => [
        [type, text, state],
        [toolCallId, input, output, errorText],
      ]),
  }));
