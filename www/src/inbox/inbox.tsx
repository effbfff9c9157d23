// What waits on this person: a list, beside the item that is open.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { InboxItem, Page } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useDraft, useLoad } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { hrefOf, type Route, replace } from "../route.ts";
import { serial } from "../serial.ts";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import type { Ending } from "./closing.tsx";
import { Item } from "./item.tsx";
import { byTurn, ItemList, matches } from "./list.tsx";

/** The count and the search cover what is read, and it is all read again at each change. */
const STEP = 500;

/** Where the stylesheet shows the list or the item, and not both. */
const NARROW = matchMedia("(width < 44rem)");

/** An item that this person closed. */
interface Closed {
  item: InboxItem;
  ending: Ending;
  /** It went wrong after they had moved on, so it is listed again until they have looked. */
  isMissed?: boolean;
}

export function Inbox({ route: { id } }: { route: Route }): VNode {
  const { me } = useAgent();
  const { listing, error, retry, showMore } = useListing();
  const [search, setSearch] = useDraft("inbox search");
  const [closed, setClosed] = useState(new Map<string, Closed>());
  const desk = useRef<HTMLDivElement>(null);
  const [open, wantsFocus] = [useRef(id), useRef(false)];
  open.current = id;

  const note = (it: Closed): void => setClosed((old) => new Map(old).set(it.item.id, it));
  const waiting = listing?.items.filter((it) => !closed.has(it.id)) ?? [];
  const missed = [...closed.values()].filter((it) => it.isMissed).map((it) => it.item);
  const rows = [...missed, ...waiting.filter((it) => matches(it, search)).sort(byTurn)];
  const first = rows[0]?.id;

  // The choice goes in the address, so that no later arrival takes its place.
  useEffect(() => {
    if (!id && first && !NARROW.matches) replace(hrefOf("inbox", first));
  }, [id, first]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `focusItem` reads only a ref
  useLayoutEffect(() => {
    // On a phone, the row that had the focus has just been hidden.
    if (wantsFocus.current || (id && NARROW.matches)) focusItem();
    wantsFocus.current = false;
    return () =>
      setClosed((old) => {
        const left = old.get(id);
        return left?.isMissed ? new Map(old).set(id, { ...left, isMissed: false }) : old;
      });
  }, [id]);

  function focusItem(): void {
    const find = (part: string) => desk.current?.querySelector<HTMLElement>(part);
    (find(".item") ?? find(".waiting"))?.focus({ preventScroll: true });
  }

  function goOn(from?: InboxItem): void {
    const others = rows.filter((it) => it.id !== id);
    const next = others.find((it) => from && byTurn(it, from) > 0) ?? others[0];
    wantsFocus.current = true;
    replace(hrefOf("inbox", next?.id));
  }

  const count = `${waiting.length.toLocaleString()}${listing?.next ? " or more" : ""} waiting`;
  const found = rows.length - missed.length;
  return (
    <div ref={desk} class={id ? "desk opened" : "desk"}>
      <h1 class="unseen">Inbox</h1>
      <Problem error={error} retry={retry} />
      <ItemList
        rows={rows}
        missed={missed}
        current={id}
        count={listing && (search.trim() ? `${found} of ${count}` : count)}
        search={search}
        setSearch={setSearch}
        enter={focusItem}
      >
        {!listing && !error && <Loading>Loading the inbox…</Loading>}
        {showMore && (
          <button type="button" class="quiet" onClick={showMore}>
            Show more
          </button>
        )}
      </ItemList>
      {id ? (
        <Item
          key={id}
          id={id}
          listed={closed.get(id)?.item ?? listing?.items.find((it) => it.id === id)}
          listing={listing}
          ending={closed.get(id)?.ending}
          onEnding={(item, ending) =>
            note({ item, ending, isMissed: ending.isAmiss && open.current !== item.id })
          }
          goOn={goOn}
        />
      ) : (
        listing &&
        waiting.length === 0 && (
          <Empty title="Nothing waits on you">
            {me.roles.length > 0 || me.isOperator
              ? "Keep this page open, and new requests will appear."
              : "You hold no role. Sign in as staff to decide what others ask for."}
          </Empty>
        )
      )}
    </div>
  );
}

function useListing() {
  const { client } = useAgent();
  const [wanted, setWanted] = useState(STEP);
  const { value, error, retry } = useLoad<Page<InboxItem>>(
    (options, show) =>
      new Promise((_, reject) => {
        // A burst of changes shares one reading.
        const read = serial<void>(() => firstOf(client.inbox, wanted, options).then(show));
        const follow = async (): Promise<void> => {
          // A hidden tab has no stream, and should not open on an empty list.
          if (document.hidden) await read();
          for await (const _ of client.inbox.changes(options)) read().catch(reject);
        };
        follow().catch(reject);
      }),
    [wanted],
  );
  const showMore = value?.next ? () => setWanted(wanted + STEP) : undefined;
  return { listing: value, error, retry, showMore };
}
