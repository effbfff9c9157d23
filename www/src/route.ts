// Routes live in the fragment, so that a static host needs no rule for them.

import { useLayoutEffect, useState } from "preact/hooks";

export type Screen = "chat" | "inbox" | "task" | "audit" | "usage" | "connect";

export function hrefOf(screen: Screen, id?: string): string {
  return id ? `#/${screen}/${encodeURIComponent(id)}` : `#/${screen}`;
}

export function go(screen: Screen, id?: string): void {
  location.hash = hrefOf(screen, id);
}

export function useRoute(): { screen: string; id: string } {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const moved = (): void => setHash(location.hash);
    addEventListener("hashchange", moved);
    return () => removeEventListener("hashchange", moved);
  }, []);
  const [, screen, id = ""] = location.hash.split("/");
  return { screen: screen || "chat", id: decode(id) };
}

/** A `%` that begins no escape was typed, and stands for itself. */
export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
