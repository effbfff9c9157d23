import { join } from "node:path";
import type { EventSourceMessage } from "eventsource-parser";
import { bundle, type Module } from "../tests/support/bundle.ts";
import type { Client } from "../tests/support/client.ts";

export const PEER_NAMES = [
  "stayline",
  "think",
  "hono",
  "floor",
  "sdk",
  "tuned",
  "submit",
  "openai",
] as const;

export type PeerName = (typeof PEER_NAMES)[number];

export interface Peer {
  name: PeerName;
  /** Its file in `workers/`, where that is not its name. */
  worker?: string;
  limits?: object;
  /** Its model, in `workers/stayline-models.js`. */
  provider?: string;
  nodejsCompat?: boolean;
  objects?: Record<string, string>;
  /** Posts a message, where that is not to the session's `/submit`. */
  ask?(root: Client, session: Client, prompt: string): Promise<Response>;
  /** The answer text that an event carries. */
  textOf?(event: EventSourceMessage): string;
  /** Whether an event says that the turn ended well. */
  completes?(event: EventSourceMessage): boolean;
}

const completes: Peer["completes"] = ({ event }) => event === "complete";
const deltaOf: Peer["textOf"] = ({ event, data }) =>
  event === "text_delta" ? JSON.parse(data).delta : "";

const OBJECTS = { SESSION: "Session", DIRECTORY: "Directory" };

export const CHAT_PEERS: Peer[] = [
  { name: "stayline", objects: OBJECTS, textOf: deltaOf, completes },
  {
    name: "think",
    nodejsCompat: true,
    textOf({ data }) {
      const chunk = JSON.parse(data);
      return chunk.type === "text-delta" ? chunk.delta : "";
    },
    completes,
  },
  { name: "hono", textOf: deltaOf, completes },
  {
    name: "floor",
    textOf: ({ data }) =>
      data === "[DONE]" ? "" : (JSON.parse(data).choices[0]?.delta.content ?? ""),
    completes: ({ data }) => data === "[DONE]",
  },
];

/** Stayline with one provider, beside Stayline with `openai`. */
export function providerPeers(provider: string): Peer[] {
  const peer = { worker: "stayline-models", objects: OBJECTS, textOf: deltaOf, completes };
  return [
    { ...peer, name: "stayline", provider },
    { ...peer, name: "openai", provider: "openai" },
  ];
}

export const EMBEDDED_PEERS: Peer[] = [
  { name: "stayline", worker: "stayline-embedded", textOf: deltaOf, completes },
  { name: "hono", worker: "hono-embedded", textOf: deltaOf, completes },
];

export const STAYLINE_MCP: Peer = { name: "stayline", worker: "stayline-mcp", objects: OBJECTS };

export const MCP_PEERS: Peer[] = [
  STAYLINE_MCP,
  { name: "sdk", objects: {} },
  { name: "tuned", objects: {} },
  { name: "floor", worker: "floor-mcp", objects: {} },
];

/** `plain` is as wrangler deploys by default; `metered` counts billed rows. */
export type Build = "plain" | "minified" | "metered";

/** Long enough to outlast two quick turns, and short enough to wait for. */
const WATCHDOG_MS = 1500;

export function build(peer: Peer, kind: Build): Promise<Module[]> {
  const file = (name: string) => join(import.meta.dirname, "workers", `${name}.js`);
  const { name, worker = name } = peer;
  const limits = { ...(kind === "metered" && { watchdogMs: WATCHDOG_MS }), ...peer.limits };
  return bundle(file(kind === "metered" ? "metered" : worker), {
    minify: kind === "minified",
    alias: { peer: file(worker), stayline: join(import.meta.dirname, "../dist/index.js") },
    define: { LIMITS: JSON.stringify(limits), PROVIDER: JSON.stringify(peer.provider ?? "") },
  });
}
