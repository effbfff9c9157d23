import type { ComponentChildren, Ref, VNode } from "preact";
import { useAction } from "../hooks.ts";
import { useStore } from "../store.ts";
import { RelinkContext } from "../ui/files.tsx";
import { Problem } from "../ui/states.tsx";
import type { History } from "./history.ts";
import { type Audience, Transcript } from "./transcript.tsx";

interface Props extends Audience {
  history: History;
  scroller?: Ref<HTMLElement>;
  /** No more of it can be read. */
  isClosed?: boolean;
  /** What follows the messages in their log, and so is read out as it comes. */
  news?: ComponentChildren;
  children?: ComponentChildren;
}

/** A conversation, which opens at its end. */
export function Thread({ history, scroller, isClosed, news, children, ...audience }: Props): VNode {
  const { messages, hasOlder } = useStore(history);
  const paging = useAction();
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="scroller" aria-label="Conversation" ref={scroller} tabIndex={0}>
      <div class="thread">
        <Problem error={paging.error} />
        {hasOlder && !isClosed && (
          <button
            type="button"
            class="older"
            aria-busy={paging.busy}
            onClick={() => paging.run((options) => history.showOlder(options))}
          >
            Show earlier messages
          </button>
        )}
        {messages && (
          <div role="log" aria-label="Messages" class="messages">
            <RelinkContext.Provider value={history.readAround}>
              <Transcript messages={messages} {...audience} />
            </RelinkContext.Provider>
            {news}
          </div>
        )}
        {children}
        {isClosed && <p class="late">As it was when last read</p>}
      </div>
    </section>
  );
}
