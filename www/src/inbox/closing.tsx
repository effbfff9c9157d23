// How an item ends for the person who has it open.

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { InboxItem } from "stayline/client";
import type { History } from "../chat/history.ts";
import type { Tone } from "../ui/badge.tsx";
import { single } from "../ui/single.ts";

export interface Ending {
  text: ComponentChildren;
  tone: Tone;
  /** What followed is not what they chose. */
  isAmiss?: boolean;
}

/** What the body of an open item is given. */
export interface Pane {
  item: InboxItem;
  history: History;
  /** The agent no longer shows it to this person. */
  isGone: boolean;
  ending?: Ending;
  end(ending: Ending): void;
  reread(): void;
  goOn(): void;
}

/** Takes the focus from the item itself, so that the keyboard can go straight on. */
export function Closing({ ending, goOn }: { ending: Ending; goOn(): void }): VNode {
  const next = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    if (document.activeElement?.matches("body, .item")) next.current?.focus();
  }, []);
  return (
    <p class={`notice ${ending.tone}`}>
      <button ref={next} type="button" onClick={single(goOn)}>
        Next
      </button>
      <span>{ending.text}</span>
    </p>
  );
}
