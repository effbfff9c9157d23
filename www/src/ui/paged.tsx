// A list in pages, whose place is kept in the address.

import type { VNode } from "preact";
import type { List } from "stayline/client";
import { useLoad } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { go, type Route, type Screen } from "../route.ts";
import { Empty, Loading, Problem } from "./states.tsx";

const ROWS = 20;

interface Props<Item> {
  /** It is read again whenever this is a new object. */
  route: Route;
  list: List<Item>;
  label: string;
  class?: string;
  row(item: Item): VNode;
  /** What to show for a list with nothing in it. */
  children: VNode;
}

export function Paged<Item>({ route, list, label, row, children, ...rest }: Props<Item>): VNode {
  const { screen, id, query } = route;
  const { value, error, retry } = useLoad(
    async (options) => {
      // The cursor of each page after the first, up to this one.
      const cursors: string[] = query.pages?.split("\n") ?? [];
      return { ...(await firstOf(list, ROWS, { ...options, cursor: cursors.at(-1) })), cursors };
    },
    [route],
  );
  const turnTo = (cursors: string[]): void =>
    go(screen as Screen, id, { ...query, pages: cursors.join("\n") });

  return (
    <>
      <Problem error={error} retry={retry} />
      {!value && !error && <Loading>Loading…</Loading>}
      {value?.items.length === 0 &&
        (value.next ? <Empty title="None so far">Go on to the next page.</Empty> : children)}
      {value && value.items.length > 0 && (
        <ol class={`card rows ${rest.class ?? ""}`} aria-label={label}>
          {value.items.map(row)}
        </ol>
      )}
      {value && (value.next || value.cursors.length > 0) && (
        <nav class="row pager" aria-label="Pages">
          <button
            type="button"
            aria-disabled={value.cursors.length === 0}
            onClick={() => turnTo(value.cursors.slice(0, -1))}
          >
            Previous
          </button>
          <span role="status" class="hint">
            Page {value.cursors.length + 1}
          </span>
          <button
            type="button"
            aria-disabled={!value.next}
            onClick={() => value.next && turnTo([...value.cursors, value.next])}
          >
            Next
          </button>
        </nav>
      )}
    </>
  );
}
