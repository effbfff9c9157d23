// Routes live in the fragment, so that a static host needs no rule for them.

import { useLayoutEffect, useMemo } from "preact/hooks";
import { Store, useStore } from "./store.ts";

export type Screen = "chat" | "inbox" | "support" | "task" | "audit" | "usage" | "connect";

export type Query = Record<string, string | undefined>;

export interface Route {
  /** Empty if the address names none. */
  screen: string;
  id: string;
  query: Query;
}

const fragment = new Store(location.hash);

export function hrefOf(screen: Screen, id?: string, query: Query = {}): string {
  const given = Object.entries(query).filter((it): it is [string, string] => Boolean(it[1]));
  const search = new URLSearchParams(given).toString();
  return `#/${screen}${id ? `/${encodeURIComponent(id)}` : ""}${search && `?${search}`}`;
}

export function go(screen: Screen, id?: string, query?: Query): void {
  location.hash = hrefOf(screen, id, query);
}

/** Moves without adding to the browser's history. */
export function replace(href: string): void {
  history.replaceState(null, "", location.pathname + location.search + href);
  fragment.set(location.hash);
}

/** A new object for each new address, and only then. */
export function useRoute(): Route {
  useStore(fragment);
  useLayoutEffect(() => {
    const moved = (): void => fragment.set(location.hash);
    addEventListener("hashchange", moved);
    moved();
    return () => removeEventListener("hashchange", moved);
  }, []);
  const hash = location.hash.slice(1);
  return useMemo(() => routeOf(hash), [hash]);
}

function routeOf(hash: string): Route {
  const [path = "", ...search] = hash.split("?");
  const [, screen = "", id = ""] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  return { screen, id: decode(id), query };
}

/** A `%` that begins no escape was typed, and stands for itself. */
export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
