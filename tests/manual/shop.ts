// This folder is what a reader adds to the examples of the manual. `docs/pages.test.ts` joins the
// two, and only checks their types.

import type { Caller, Tool } from "stayline";

interface User {
  company: string;
  id: string;
  roles: string[];
}

export declare function findUser(env: unknown, header: string | null): Promise<User | undefined>;
export declare function whoIs(request: Request, env: unknown): Caller | null;
export declare function owns(env: unknown, caller: Caller, order: string): Promise<boolean>;
export declare function pay(
  env: unknown,
  refund: { order: string; cents: number },
  key: string,
  signal?: AbortSignal,
): Promise<string>;
export declare const lookUpOrder: Tool<{ order: string }>;
export declare function refunded(env: unknown, order: string): Promise<number>;
export declare function card(env: unknown, order: string): Promise<string>;
export declare function bill(
  env: unknown,
  ...what: [string, string, string, number]
): Promise<void>;
