import { forgetAll, recall, remember } from "./memory.ts";
import { decode, replace } from "./route.ts";
import { Store } from "./store.ts";

interface Credentials {
  /** With none, requests rely on the host's cookie. */
  token: string;
  /** What signed the tab in, if its user did not: a link, or a change of the cookie. */
  cause?: "link" | "change";
}

/** Each sign-in is a new object. */
export const credentials = new Store<Credentials>({ token: recall("token") });

/** A link's token, until it is used or ignored. */
export const offered = new Store<string | undefined>(undefined);

const bare = (typed: string): string => typed.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");

export function signIn(typed: string, cause?: Credentials["cause"]): void {
  const token = bare(typed);
  if (token !== credentials.value.token) forgetAll();
  remember("token", token);
  offered.set(undefined);
  credentials.set({ token, cause });
}

export function signOut(): void {
  // The address may name a session, or hold a search.
  replace("");
  signIn("");
}

/** In `#token=…` or `#/inbox?token=…`. A form's decoding would turn a token's `+` to a space. */
export const TOKEN_IN_FRAGMENT = /[#?&]token=([^&]*)/;

export function takeTokenFromAddress(): void {
  const found = TOKEN_IN_FRAGMENT.exec(location.hash);
  if (!found) return;
  offered.set(bare(decode(found[1] ?? "")));
  replace(location.hash.slice(0, found.index));
}
