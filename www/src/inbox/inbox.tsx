import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { InboxItem } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useLoad } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { pause } from "../pause.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import { Item } from "./item.tsx";

const STEP = 25;
const POLL_MS = 2000;

interface Listing {
  items: InboxItem[];
  hasMore: boolean;
}

export function Inbox(): VNode {
  const { client, me } = useAgent();
  const [wanted, setWanted] = useState(STEP);
  const [dismissed, setDismissed] = useState<string[]>([]);
  // A card keeps its place after it closes. Otherwise the next would slide under the pointer.
  const seen = useRef(new Map<string, InboxItem>()).current;
  const list = useRef<HTMLDivElement>(null);

  const { value, error, retry } = useLoad<Listing>(
    async (options, show) => {
      for (;;) {
        const listing = await firstOf(client.inbox, wanted, options);
        for (const item of listing.items) seen.set(item.id, item);
        show(listing);
        await pause(POLL_MS, options.signal);
      }
    },
    [wanted],
  );

  function dismiss(id: string): void {
    setDismissed([...dismissed, id]);
    list.current?.focus({ preventScroll: true });
  }

  const cards = [...seen.values()].filter(({ id }) => !dismissed.includes(id));
  return (
    <Page title="Inbox" about="What waits on you, oldest first. It refreshes by itself.">
      <div class="over-title">
        <Problem error={error} retry={retry} />
      </div>
      {!value && !error && <Loading>Loading the inbox…</Loading>}
      <div class="stack" ref={list} tabIndex={-1}>
        {value && cards.length === 0 && (
          <Empty title="Nothing waits on you">
            {me.roles.length > 0 || me.isOperator
              ? "Keep this page open, and new requests will appear."
              : "You hold no role. Sign in as staff to decide what others ask for."}
          </Empty>
        )}
        {value &&
          cards.map((item) => (
            <Item key={item.id} item={item} isGone={isGone(item, value)} dismiss={dismiss} />
          ))}
      </div>
      <p role="status" class="unseen">
        {value && `${value.items.length}${value.hasMore ? " or more" : ""} waiting`}
      </p>
      {value?.hasMore && (
        <button type="button" onClick={() => setWanted(wanted + STEP)}>
          Show more
        </button>
      )}
    </Page>
  );
}

/** An item that is newer than all of a partial listing may only have been pushed off its end. */
function isGone({ id, createdAt }: InboxItem, { items, hasMore }: Listing): boolean {
  if (items.some((item) => item.id === id)) return false;
  return !hasMore || createdAt < (items.at(-1)?.createdAt ?? 0);
}
