// A session's title, and what is done to it as a whole.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ContextState } from "stayline/client";
import { useAction } from "../hooks.ts";
import { Exact } from "../ui/exact.tsx";
import { Problem } from "../ui/states.tsx";
import type { Conversation } from "./conversation.ts";
import { titleOf } from "./sessions.tsx";

interface Props {
  conversation: Conversation;
  toggle: VNode;
  onDeleted(): void;
}

export function Heading({ conversation, toggle, onDeleted }: Props): VNode {
  const { session } = conversation;
  const { item, context } = conversation.value;
  const { run, error, clearError } = useAction();
  const [isRenaming, setRenaming] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);

  function close(): void {
    setRenaming(false);
    clearError();
    opener.current?.focus();
  }

  function rename(title: string): void {
    void run(async (options) => {
      await session.rename(title, options);
      await conversation.refresh();
      close();
    });
  }

  function remove(): void {
    if (!confirm("Delete this session? Its messages are erased, and its tasks canceled.")) return;
    void run((options) => session.delete(options).then(onDeleted));
  }

  return (
    <>
      <header class="bar">
        {toggle}
        <h1 class="gist">
          <Exact text={titleOf(item)} />
        </h1>
        {context && <Meter context={context} />}
        <button
          ref={opener}
          type="button"
          class="quiet"
          disabled={!item}
          aria-expanded={isRenaming}
          onClick={() => setRenaming(!isRenaming)}
        >
          Rename
        </button>
        <button type="button" class="quiet" disabled={!item} onClick={remove}>
          Delete
        </button>
      </header>
      {isRenaming && <Rename title={item?.title} rename={rename} close={close} />}
      <Problem error={error} />
    </>
  );
}

function Rename(props: { title?: string; rename(title: string): void; close(): void }): VNode {
  const field = useRef<HTMLInputElement>(null);
  const [title, setTitle] = useState(props.title ?? "");
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);

  function submit(event: Event): void {
    event.preventDefault();
    props.rename(title);
  }

  return (
    <form class="bar rename" onSubmit={submit}>
      <input
        ref={field}
        aria-label="Title"
        placeholder="Blank for the first message"
        dir="auto"
        value={title}
        onInput={(event) => setTitle(event.currentTarget.value)}
        onKeyDown={({ key }) => key === "Escape" && props.close()}
      />
      <button type="submit" class="primary">
        Save
      </button>
      <button type="button" onClick={props.close}>
        Cancel
      </button>
    </form>
  );
}

function Meter({ context }: { context: ContextState }): VNode {
  const { usedTokens, maxTokens, usedPercentage } = context;
  const tokens = `${usedTokens.toLocaleString()} of ${maxTokens.toLocaleString()} tokens`;
  return (
    <span class="meter" title={tokens}>
      <meter aria-label="Context" aria-valuetext={tokens} value={usedTokens} max={maxTokens} />
      {Math.ceil(usedPercentage)}%<span class="wide"> of context</span>
    </span>
  );
}
