// What every provider refuses. A lenient stand-in would pass histories that wedge a real
// conversation.

import { hash } from "node:crypto";

export interface Part {
  type: string;
  text?: string;
  image_url?: { url: string };
  file?: { filename?: string; file_data: string };
}

export interface ChatMessage {
  role: string;
  content?: string | Part[] | null;
  tool_calls?: { id: string; type: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  [field: string]: unknown;
}

export interface ChatRequest {
  model: string;
  messages: ChatMessage[];
  tools?: { type: string; function: { name: string; description?: string; parameters?: object } }[];
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  [field: string]: unknown;
}

const ROLES = ["system", "developer", "user", "assistant", "tool"];

/** The text of a message, whether it came as a string or as parts. */
export function textOf(message: ChatMessage | undefined): string {
  const content = message?.content ?? "";
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

/** Throws the reason why `request` must be refused, if there is one. */
export function check(request: ChatRequest): void {
  demand(request.model, "model is required");
  demand(request.stream === true, "this server only streams");
  demand(request.messages?.length, "messages must not be empty");
  demand(request.tools?.length !== 0, "tools must not be an empty array");
  for (const tool of request.tools ?? []) checkName(tool.function.name);
  for (const message of request.messages) checkMessage(message);
  checkPairing(request.messages);
}

function checkMessage({ role, content, tool_calls }: ChatMessage): void {
  demand(ROLES.includes(role), `unknown role ${role}`);
  demand(tool_calls?.length !== 0, "tool_calls must not be an empty array");
  if (role === "tool") demand(content != null, "a tool message has no content");
  else demand(content?.length || tool_calls, `empty ${role} message`);
  for (const call of tool_calls ?? []) {
    demand(call.id, "a tool call has no id");
    checkName(call.function.name);
    demand(isJson(call.function.arguments), `the arguments of ${call.id} are not a JSON string`);
  }
}

function checkPairing(messages: ChatMessage[]): void {
  const seen = new Set<string>();
  const open = new Set<string>();
  const demandAnswered = () => demand(open.size === 0, `no result for tool call ${[...open]}`);
  for (const { role, tool_calls = [], tool_call_id = "" } of messages) {
    if (role === "tool") demand(open.delete(tool_call_id), `no call for result ${tool_call_id}`);
    else demandAnswered();
    for (const { id } of tool_calls) {
      demand(!seen.has(id), `repeated tool call id ${id}`);
      seen.add(id);
      open.add(id);
    }
  }
  demandAnswered();
}

function checkName(name: string | undefined): void {
  demand(/^[\w-]{1,64}$/.test(name ?? ""), `bad function name ${JSON.stringify(name)}`);
}

function isJson(text: unknown): boolean {
  if (typeof text !== "string") return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Stands for a provider's signature over `facts`. */
export const seal = (...facts: unknown[]): string =>
  hash("sha256", JSON.stringify(facts), "base64url").slice(0, 16);

export function demand(condition: unknown, reason: string): void {
  if (!condition) throw new Error(reason);
}
