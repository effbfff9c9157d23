// `/chat`, beside our own `/submit` and the AI SDK's `streamText`.

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import * as measures from "./measures.ts";
import { CHAT_PEERS, type Peer } from "./peers.ts";
import type { Row } from "./rows.ts";

const [STAYLINE] = CHAT_PEERS;

const USE_CHAT: Pick<Peer, "ask" | "textOf" | "completes"> = {
  ask: (root, session, text) =>
    root.fetch("/chat", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({
        id: basename(session.url),
        trigger: "submit-message",
        messages: [{ id: randomUUID(), role: "user", parts: [{ type: "text", text }] }],
      }),
    }),
  textOf: ({ data }) => (data.includes('"text-delta"') ? JSON.parse(data).delta : ""),
  completes: ({ data }) => data.includes('"finishReason":"stop"'),
};

const CHAT: Peer = { ...STAYLINE, ...USE_CHAT };

const PEERS: Peer[] = [
  CHAT,
  { ...STAYLINE, name: "submit", worker: "stayline" },
  { name: "sdk", worker: "sdk-chat", objects: {}, ...USE_CHAT },
];

const BOTH: Pick<Row, "target" | "limit"> = {
  target: "≤ submit × 1.25, and ≤ sdk ÷ 4",
  limit: ({ submit, sdk }) => Math.min(submit * 1.25, sdk / 4),
};

export const CHAT_ROWS: Row[] = [
  {
    id: "chat-burst",
    title: "/chat, 400 tokens at once, CPU ms",
    measure: measures.cpu(measures.turn("long"), 1),
    peers: PEERS,
    ...BOTH,
  },
  {
    id: "chat-paced",
    title: "/chat, 400 tokens 12 ms apart, CPU ms",
    measure: measures.cpu(measures.turn("paced"), 1),
    peers: PEERS,
    ...BOTH,
  },
  {
    id: "chat-warm",
    title: "/chat, 5 tokens in a warm session, CPU ms",
    measure: measures.cpu(measures.turn("short"), 8),
    peers: PEERS,
    target: "≤ submit × 1.25",
    limit: ({ submit }) => submit * 1.25,
  },
  {
    id: "chat-rows",
    title: "/chat, billed rows, a turn after idling",
    measure: measures.idleTurnRows,
    once: true,
    peers: [CHAT],
    target: "≤ 5",
    limit: () => 5,
  },
];
