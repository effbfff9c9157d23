import { forgetAll, recall, remember } from "./memory.ts";
import { decode } from "./route.ts";
import { Store } from "./store.ts";

/** With no token, requests rely on the host's cookie. Each sign-in is a new object. */
export const credentials = new Store({ token: recall("token") });

export function signIn(typed: string): void {
  const token = typed.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
  if (token !== credentials.value.token) forgetAll();
  remember("token", token);
  credentials.set({ token });
}

export const signOut = (): void => signIn("");

/** Takes `#token=…` or `#/inbox?token=…`. A form's decoding would turn a token's `+` to a space. */
export function takeTokenFromAddress(): void {
  const found = /[#?&]token=([^&]*)/.exec(location.hash);
  if (!found) return;
  const route = location.hash.slice(0, found.index);
  history.replaceState(null, "", location.pathname + location.search + route);
  signIn(decode(found[1] ?? ""));
}
