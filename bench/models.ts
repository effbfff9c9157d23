// Each provider's decoder, and the bridge, beside `openai`.

import * as measures from "./measures.ts";
import { providerPeers } from "./peers.ts";
import type { Row } from "./rows.ts";

const DECODERS = [
  ["anthropic", "anthropic"],
  ["responses", "openaiResponses"],
  ["workers-ai", "workersAI"],
];

/** These have no target, since the model's own package reads and parses the stream. */
const BRIDGES = [
  ["bridge", "aiSdk over @ai-sdk/openai-compatible"],
  ["bare-bridge", "aiSdk over a model that only parses"],
];

const PACES = [
  ["burst", "long", "at once"],
  ["paced", "paced", "12 ms apart"],
] as const;

const rows = ([provider, title]: string[]): Row[] =>
  PACES.map(([pace, prompt, how]) => ({
    id: `${provider}-${pace}`,
    title: `${title}, 400 tokens ${how}, CPU ms`,
    measure: measures.cpu(measures.turn(prompt), 1),
    peers: providerPeers(provider),
  }));

const targeted = (row: Row): Row => ({
  ...row,
  target: "≤ openai × 1.25",
  limit: ({ openai }) => openai * 1.25,
});

export const MODEL_ROWS: Row[] = [
  ...DECODERS.flatMap(rows).map(targeted),
  ...BRIDGES.flatMap(rows),
];
