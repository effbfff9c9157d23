// The open item, kept up to date with its conversation.

import type { VNode } from "preact";
import { useId, useMemo, useState } from "preact/hooks";
import type { InboxDetail, InboxItem } from "stayline/client";
import { hasStatus, useAgent } from "../agent.ts";
import { History } from "../chat/history.ts";
import { useLoad, useReturns } from "../hooks.ts";
import { hrefOf } from "../route.ts";
import { useStore } from "../store.ts";
import { Badge } from "../ui/badge.tsx";
import { Exact } from "../ui/exact.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import { TimeLeft } from "../ui/time.tsx";
import type { Ending, Pane } from "./closing.tsx";
import { Decision } from "./decision.tsx";
import { Handoff } from "./handoff.tsx";
import { titleOf } from "./list.tsx";

interface Props {
  id: string;
  /** The item as the list has it, to show until it has been read. */
  listed?: InboxItem;
  /** A new object at each change of the inbox. */
  listing?: object;
  ending?: Ending;
  onEnding(item: InboxItem, ending: Ending): void;
  goOn(from?: InboxItem): void;
}

export function Item({ id, listed, listing, ending, onEnding, goOn }: Props): VNode {
  const { client } = useAgent();
  const [detail, setDetail] = useState<InboxDetail>();
  const [first] = useState(listed);
  const heading = useId();
  const history = useMemo(
    () =>
      new History(async (options) => {
        const detail = await client.inbox.get(id, options);
        setDetail(detail);
        return detail.messages;
      }),
    [client, id],
  );
  const { messages } = useStore(history);
  // No stream tells when the caller writes beside an approval, so a return to the window reads too.
  const { error, retry } = useLoad(
    async (options) => ending ?? history.catchUp(options),
    [listing, useReturns()],
  );
  const isGone = hasStatus(error, 404);
  const item = detail ?? listed ?? first;

  const pane = (item: InboxItem): Pane => ({
    item,
    history,
    isGone,
    ending,
    end: (ending) => onEnding(item, ending),
    reread: retry,
    goOn: () => goOn(item),
  });
  return (
    <article class="item" tabIndex={-1} aria-labelledby={heading}>
      <div>
        <header class="bar">
          <a class="narrow" href={hrefOf("inbox")}>
            All items
          </a>
          <h2 id={heading}>
            <Exact text={item ? titleOf(item) : "Inbox item"} />
          </h2>
          {item && (
            <span class="item-state" inert={Boolean(ending) || isGone}>
              {item.expiresAt ? <TimeLeft until={item.expiresAt} /> : <Badge state="unknown" />}
            </span>
          )}
        </header>
        {!isGone && <Problem error={error} retry={retry} />}
      </div>
      {item && (messages || ending || error) ? (
        item.kind === "handoff" ? (
          <Handoff {...pane(item)} />
        ) : (
          <Decision {...pane(item)} files={detail?.files} />
        )
      ) : isGone ? (
        <Empty title="This no longer waits on you">
          <button type="button" onClick={() => goOn()}>
            Next
          </button>
        </Empty>
      ) : (
        !error && <Loading>Loading the item…</Loading>
      )}
    </article>
  );
}
