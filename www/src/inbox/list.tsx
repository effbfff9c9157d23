// The inbox's list, its search and its keys.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { InboxItem } from "stayline/client";
import { hrefOf, replace } from "../route.ts";
import { Exact } from "../ui/exact.tsx";
import { Time } from "../ui/time.tsx";

export function titleOf({ kind, preview, summary, toolName }: InboxItem): string {
  if (kind === "handoff") return summary ?? "A person is wanted";
  const question = kind === "approval" ? `Allow ${toolName}?` : `Did ${toolName} happen?`;
  return preview?.title ?? summary ?? question;
}

/** Whether the item holds every word of the search. */
export function matches(item: InboxItem, search: string): boolean {
  const { requestedBy, toolName, summary, preview, toolArgs } = item;
  const parts = [titleOf(item), requestedBy, toolName, summary, preview?.facts];
  const text = `${parts.join(" ")} ${JSON.stringify(toolArgs)}`.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

/** Handoffs come first, since someone is waiting in each. Then the oldest. */
export function byTurn(a: InboxItem, b: InboxItem): number {
  const byKind = Number(b.kind === "handoff") - Number(a.kind === "handoff");
  // With a tie, Next would skip the calls that were made in the same millisecond.
  return byKind || a.createdAt - b.createdAt || a.id.localeCompare(b.id, "en", { numeric: true });
}

const STEPS: Record<string, number> = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };

interface Props {
  rows: InboxItem[];
  /** The rows whose decision went wrong. */
  missed: InboxItem[];
  current: string;
  count?: string;
  search: string;
  setSearch(search: string): void;
  /** Moves the focus to the open item. */
  enter(): void;
  children: ComponentChildren;
}

export function ItemList(props: Props): VNode {
  const { rows, missed, current, count, search, setSearch, enter, children } = props;
  const [list, field] = [useRef<HTMLUListElement>(null), useRef<HTMLInputElement>(null)];
  const at = rows.findIndex(({ id }) => id === current);

  function pick(index: number): void {
    const row = rows[index];
    if (!row) return;
    replace(hrefOf("inbox", row.id));
    list.current?.querySelectorAll("a")[index]?.focus();
  }

  function press(event: KeyboardEvent): void {
    const { key, target, ctrlKey, metaKey, altKey, isComposing } = event;
    if (ctrlKey || metaKey || altKey || isComposing || !(target instanceof Element)) return;
    const isInList = list.current?.contains(target);
    const step = STEPS[key];
    if (target === field.current && (key === "Enter" || key === "ArrowDown")) pick(0);
    else if (target.closest("input, textarea, dialog")) return;
    else if (key === "/") field.current?.focus();
    else if (key === "Enter" && isInList && target.matches("[aria-current=page]")) enter();
    else if (step && (isInList || key.length === 1)) pick(at < 0 ? 0 : at + step);
    else return;
    event.preventDefault();
  }

  useLayoutEffect(() => {
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  });

  useLayoutEffect(() => {
    if (current) list.current?.querySelector("[aria-current=page]")?.scrollIntoView(NEAREST);
  }, [current, list]);

  return (
    <nav class="waiting" aria-label="Inbox" tabIndex={-1}>
      <input
        ref={field}
        type="search"
        aria-label="Search the inbox"
        placeholder="Search"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <p class="hint">
        <span role="status">{count}</span>
        <span class="wide">
          <kbd>j</kbd> <kbd>k</kbd> move, <kbd>/</kbd> search
        </span>
      </p>
      <ul ref={list} class="picks">
        {rows.map((item, index) => (
          <li key={item.id}>
            {/* One stop for Tab, however long the list is. */}
            <a
              href={hrefOf("inbox", item.id)}
              aria-current={index === at && "page"}
              tabIndex={index === Math.max(at, 0) ? 0 : -1}
            >
              <span class="gist">
                <Exact text={titleOf(item)} />
              </span>
              <small>
                <span class="gist">
                  <Exact text={item.requestedBy} />
                </span>
                {missed.includes(item) ? <span class="badge bad">Went wrong</span> : flagOf(item)}
                <Time at={item.createdAt} />
              </small>
            </a>
          </li>
        ))}
      </ul>
      {children}
    </nav>
  );
}

const NEAREST = { block: "nearest" } as const;

function flagOf({ kind, claimedBy, unanswered, escalatedTo }: InboxItem): VNode | null {
  if (kind === "unknown") return <span class="badge warn">Unknown</span>;
  if (kind === "approval") return escalatedTo ? <span class="badge warn">Escalated</span> : null;
  if (!claimedBy) return <span class="badge warn">Wants a person</span>;
  return <span class="badge live">{unanswered ? `${unanswered} unanswered` : "Yours"}</span>;
}
