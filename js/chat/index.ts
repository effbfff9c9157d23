import type { CallOptions, ClientOptions } from "../client/options.ts";
import { Transport } from "../client/transport.ts";
import { ChatTransport } from "./transport.ts";

export type { ChatMessage, ChatPage, ChatPart, FollowOptions } from "./follower.ts";
export type { ChatData, ChatTransport, FilePart } from "./transport.ts";

export interface ChatOptions extends ClientOptions, Pick<CallOptions, "onConnection"> {
  /** The session's name. Give `useChat` the same. */
  id: string;
}

/** A transport for the AI SDK's `useChat`. */
export function chatTransport({ id, onConnection, ...client }: ChatOptions): ChatTransport {
  return new ChatTransport(new Transport(client), id, { onConnection });
}
