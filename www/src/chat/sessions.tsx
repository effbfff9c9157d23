// The caller's sessions, the last active first.

import type { VNode } from "preact";
import { useCallback, useState } from "preact/hooks";
import type { SessionItem } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useLoad, useReturns } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { go, hrefOf } from "../route.ts";
import { Exact } from "../ui/exact.tsx";
import { Loading, Problem } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

const STEP = 30;

/** A name is part of each URL, and so of logs. It must not come from what anyone said. */
export function freshName(): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1));
  return `chat-${random.toString(36)}`;
}

export const titleOf = (item?: SessionItem): string =>
  item ? item.title || "Untitled" : "New session";

/** The agent's list lags a little, so what this page has seen of a session is laid over it. */
export function useSessions() {
  const { client } = useAgent();
  const [wanted, setWanted] = useState(STEP);
  const [seen, setSeen] = useState(new Map<string, SessionItem | undefined>());
  const { value, error, retry } = useLoad(
    (options) => firstOf(client.sessions, wanted, options),
    [wanted, useReturns()],
  );
  const known = new Map<string, SessionItem>(value?.items.map((it) => [it.name, it]));
  for (const [name, item] of seen) {
    if (!item) known.delete(name);
    else if (item.updatedAt >= (known.get(name)?.updatedAt ?? 0)) known.set(name, item);
  }
  return {
    items: [...known.values()].sort((a, b) => b.updatedAt - a.updatedAt),
    isSettled: Boolean(value ?? error),
    error,
    retry,
    showMore: value?.next ? () => setWanted(wanted + STEP) : undefined,
    /** Takes a session's latest state, or none if it is deleted. */
    note: useCallback(
      (name: string, item?: SessionItem) => setSeen((old) => new Map(old).set(name, item)),
      [],
    ),
  };
}

interface Props {
  current: string;
  sessions: ReturnType<typeof useSessions>;
}

export function Sessions({ current, sessions }: Props): VNode {
  const { items, isSettled, error, retry, showMore } = sessions;
  return (
    <nav id="sessions" class="sessions" aria-label="Sessions">
      <button type="button" onClick={() => go("chat", freshName())}>
        New session
      </button>
      <ul class="picks">
        {items.map((item) => (
          <li key={item.name}>
            <a href={hrefOf("chat", item.name)} aria-current={item.name === current && "page"}>
              <SessionLine item={item} asks="Waits on you" />
            </a>
          </li>
        ))}
      </ul>
      {!isSettled && <Loading>Loading sessions…</Loading>}
      <Problem error={error} retry={retry} />
      {showMore && (
        <button type="button" class="quiet" onClick={showMore}>
          Show more
        </button>
      )}
    </nav>
  );
}

/** `asks` is how to say that the session waits on its owner. */
export function SessionLine({ item, asks }: { item: SessionItem; asks: string }): VNode {
  return (
    <>
      <span class="gist">
        <Exact text={titleOf(item)} />
      </span>
      <small>
        <Time at={item.updatedAt} />
        {item.awaitsOwner && <span class="badge warn">{asks}</span>}
        {item.handoff && <span class="badge live">With staff</span>}
      </small>
    </>
  );
}
