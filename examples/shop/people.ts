import type { Caller } from "stayline";

export interface Tokens {
  TOKEN: string;
  STAFF_TOKEN: string;
  COLLEAGUE_TOKEN: string;
  MANAGER_TOKEN: string;
  OPERATOR_TOKEN: string;
}

const PEOPLE: [keyof Tokens, Caller][] = [
  ["TOKEN", { tenantId: "shop", actorId: "customer" }],
  ["STAFF_TOKEN", { tenantId: "shop", actorId: "staff", roles: ["staff"] }],
  ["COLLEAGUE_TOKEN", { tenantId: "shop", actorId: "colleague", roles: ["staff"] }],
  ["MANAGER_TOKEN", { tenantId: "shop", actorId: "manager", roles: ["manager"] }],
  ["OPERATOR_TOKEN", { tenantId: "shop", actorId: "operator", roles: ["operator"] }],
];

/** One token for each person. A real shop would use its own sign-in, or `jwt()`. */
export function whoIs(request: Request, tokens: Tokens): Caller | null {
  const presented = request.headers.get("authorization")?.match(/^bearer +(\S+)$/i)?.[1];
  return (
    PEOPLE.find(([name]) => presented && same(presented, tokens[name]?.trim() ?? ""))?.[1] ?? null
  );
}

function same(presented: string, token: string): boolean {
  const [a, b] = [presented, token].map((text) => new TextEncoder().encode(text));
  return a.length === b.length && crypto.subtle.timingSafeEqual(a, b);
}
