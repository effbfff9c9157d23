import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAgent } from "../agent.ts";
import { useLoad } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { go, hrefOf } from "../route.ts";
import { Exact } from "../ui/exact.tsx";
import { Loading, Problem } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

const STEP = 30;

/** A name is part of each URL, and so of logs. It must not come from what anyone said. */
function freshName(): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1));
  return `chat-${random.toString(36)}`;
}

/** The list is read again when `hasReply` changes, since a session is listed by its first reply. */
export function Sessions({ current, hasReply }: { current: string; hasReply: boolean }): VNode {
  const { client } = useAgent();
  const [wanted, setWanted] = useState(STEP);
  const { value, error, retry } = useLoad(
    (options) => firstOf(client.sessions, wanted, options),
    [wanted, current, hasReply],
  );
  const listed: { name: string; createdAt?: number }[] = value?.items ?? [];
  const items = listed.some(({ name }) => name === current)
    ? listed
    : [{ name: current }, ...listed];

  return (
    <nav id="sessions" class="sessions" aria-label="Sessions">
      <button type="button" onClick={() => go("chat", freshName())}>
        New session
      </button>
      <ul>
        {items.map(({ name, createdAt }) => (
          <li key={name}>
            <a href={hrefOf("chat", name)} aria-current={name === current && "page"}>
              <span class="gist">
                <Exact text={name} />
              </span>
              {createdAt && <Time at={createdAt} />}
            </a>
          </li>
        ))}
      </ul>
      {!value && !error && <Loading>Loading sessions…</Loading>}
      <Problem error={error} retry={retry} />
      {value?.hasMore && (
        <button type="button" class="quiet" onClick={() => setWanted(wanted + STEP)}>
          Show more
        </button>
      )}
    </nav>
  );
}
