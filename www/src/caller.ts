// Which callers are signed in, in this tab and in the browser's other tabs.

import type { Me } from "stayline/client";
import { forgetAll, recall, remember } from "./memory.ts";
import { replace } from "./route.ts";
import { credentials } from "./token.ts";

const LOCK = "stayline caller ";

/** Whose address the tab has. A new token clears the tab's memory before its caller is known. */
let previous = recall("caller");

export const callerOf = ({ tenantId, actorId }: Me): string => JSON.stringify([tenantId, actorId]);

/** Makes the tab this caller's. Other tabs can see that it is, until `signal` fires. */
export function claimTab(me: Me, token: string, signal: AbortSignal): void {
  signal.throwIfAborted();
  const caller = callerOf(me);
  if (recall("caller") !== caller) forgetAll();
  if (previous && previous !== caller && credentials.value.cause !== "link") replace("");
  previous = caller;
  remember("caller", caller);
  remember("token", token);
  const left = new Promise((resolve) => signal.addEventListener("abort", resolve));
  // A lock ends with its tab. There are none over plain HTTP, or where storage is blocked.
  navigator.locks?.request(LOCK + caller, { mode: "shared" }, () => left).catch(() => {});
}

export async function signedInCallers(): Promise<string[]> {
  const { held = [] } = (await navigator.locks?.query().catch(() => undefined)) ?? {};
  const others = held.map(({ name = "" }) =>
    name.startsWith(LOCK) ? name.slice(LOCK.length) : "",
  );
  return [recall("caller"), ...others].filter(Boolean);
}
