// Checks the caller before requests, since another tab can change the cookie without notice.

import { type ClientOptions, fetchWithProgress, type Me } from "stayline/client";
import { callerOf } from "./caller.ts";
import { credentials, signIn } from "./token.ts";

/** How long reads rely on the last check. A write never does. */
const TRUSTED_MS = 5000;

/** A `fetch` that sends only as `me`, and starts the page afresh once the caller is another. */
export function fetchAs(me: Me, meUrl: string): ClientOptions["fetch"] {
  const signedIn = credentials.value;
  let checkedAt = Date.now();
  return async (url, init) => {
    const isFresh = signedIn.token || Date.now() - checkedAt < TRUSTED_MS;
    if (init.method === "GET" && url !== meUrl && isFresh) return fetch(url, init);

    const answer = await fetch(meUrl, { headers: init.headers, signal: init.signal });
    // The client treats this refusal as the request's own.
    if (!answer.ok) return answer;
    if (callerOf(await answer.clone().json()) !== callerOf(me)) {
      if (credentials.value === signedIn) signIn(signedIn.token, "change");
      throw new Error("the caller has changed");
    }
    checkedAt = Date.now();
    return url === meUrl ? answer : fetchWithProgress(url, init);
  };
}
