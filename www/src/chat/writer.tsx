// The box in which a caller or staff write a message, with its files.

import type { ComponentChildren, RefObject, VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Attachments, Upload } from "stayline/client";
import { type Options, reconnecting } from "../agent.ts";
import { type Action, useAction, useDraft } from "../hooks.ts";
import { useStore } from "../store.ts";
import { Problem, Underway } from "../ui/states.tsx";
import { Attach, Attached, type Uploader, useAttachments } from "./attaching.tsx";

export interface Writing {
  text: string;
  write(text: string): void;
  attachments: Attachments<Upload>;
  sending: Action;
  field: RefObject<HTMLTextAreaElement | null>;
}

/** The unsent message that is kept under `key`. */
export function useWriting(key: string, upload: Uploader): Writing {
  const [text, write] = useDraft(`unsent ${key}`);
  const attachments = useAttachments(key, upload);
  return { text, write, attachments, sending: useAction(), field: useRef(null) };
}

interface Props {
  writing: Writing;
  placeholder: string;
  send(options: Options): Promise<void>;
  /** The message will wait its turn. */
  isQueued?: boolean;
  /** What goes above the box. */
  notices?: ComponentChildren;
  /** More controls. */
  children?: ComponentChildren;
}

export function Writer({ writing, placeholder, send, isQueued, notices, children }: Props): VNode {
  const { text, write, attachments, sending, field } = writing;
  const isOffline = useStore(reconnecting) > 0;
  const { items, isDragging } = attachments.view();
  const isEmpty = !text.trim() && items.length === 0;
  const isUploading = items.some(({ state }) => state !== "ready");

  function submit(event: Event): void {
    event.preventDefault();
    if (!isEmpty) void sending.run(send);
    field.current?.focus();
  }

  function refocus(): void {
    sending.clearError();
    field.current?.focus();
  }

  return (
    <div class={isDragging ? "composer dropping" : "composer"}>
      {notices}
      <div role="status">
        {sending.busy && (isOffline || isUploading) && (
          <Underway cancel={sending.cancel}>Sending…</Underway>
        )}
      </div>
      <Problem error={sending.error} />
      <Attached attachments={attachments} refocus={refocus} />
      <form onSubmit={submit} aria-busy={sending.busy}>
        <Attach attachments={attachments} />
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={isDragging ? "Drop to attach" : placeholder}
          rows={1}
          dir="auto"
          value={text}
          readOnly={sending.busy}
          onInput={(event) => {
            write(event.currentTarget.value);
            sending.clearError();
          }}
          onKeyDown={(event) => {
            if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
          }}
        />
        {children}
        <button type="submit" class="primary" disabled={isEmpty} hidden={isQueued && isEmpty}>
          {isQueued ? "Queue" : "Send"}
        </button>
      </form>
    </div>
  );
}
