import type { RefObject, VNode } from "preact";
import { useState } from "preact/hooks";
import type { CommandResult, Session } from "stayline/client";
import { type Options, reconnecting } from "../agent.ts";
import { useAction, useLoad } from "../hooks.ts";
import { recall, remember } from "../memory.ts";
import { useStore } from "../store.ts";
import { Problem, Underway } from "../ui/states.tsx";
import { Attach, Attached, useAttachments } from "./attaching.tsx";
import type { Conversation } from "./conversation.ts";

/** A path such as `/etc/hosts` is no command. */
const COMMAND = /^\/([^\s/]+)(?:\s+(.*))?$/s;

interface Props {
  conversation: Conversation;
  field: RefObject<HTMLTextAreaElement | null>;
  onSent(): void;
}

export function Composer({ conversation, field, onSent }: Props): VNode {
  const { session } = conversation;
  const { running, queued } = conversation.value;
  const key = `unsent ${session.name}`;
  const [text, setText] = useState(() => recall(key));
  const [result, setResult] = useState<CommandResult>();
  const [sending, stopping] = [useAction(), useAction()];
  const isOffline = useStore(reconnecting) > 0;
  const attachments = useAttachments(session);
  const { items, isDragging } = attachments.view();
  const isEmpty = !text.trim() && items.length === 0;
  const isUploading = items.some(({ state }) => state !== "ready");

  function write(value: string): void {
    setText(value);
    remember(key, value);
  }

  async function send(options: Options): Promise<void> {
    const [, name, args] = COMMAND.exec(text.trim()) ?? [];
    setResult(undefined);
    stopping.clearError();
    if (name) setResult(await session.command(name, args, options));
    else await attachments.send((files) => conversation.send(text, files, options), options.signal);
    write("");
    onSent();
    if (name || running) await conversation.refresh();
  }

  function submit(event: Event): void {
    event.preventDefault();
    if (!isEmpty) void sending.run(send);
    field.current?.focus();
  }

  function stop(what: "abort" | "cancelQueue"): void {
    field.current?.focus();
    void stopping.run(async (options) => {
      await session[what](options);
      await conversation.refresh();
    });
  }

  function refocus(): void {
    sending.clearError();
    field.current?.focus();
  }

  function choose(name: string): void {
    write(`/${name} `);
    field.current?.focus();
  }

  return (
    <div class={isDragging ? "composer dropping" : "composer"}>
      <div role="status">
        {result && <p class={`notice ${result.success ? "" : "bad"}`}>{result.message}</p>}
        {sending.busy && (isOffline || isUploading) && (
          <Underway cancel={sending.cancel}>Sending…</Underway>
        )}
        {queued !== null && (
          <p class="notice">
            <span class="gist">Next: {queued || "your files"}</span>
            <button type="button" onClick={() => stop("cancelQueue")}>
              Withdraw
            </button>
          </p>
        )}
      </div>
      <Problem error={sending.error ?? stopping.error} />
      <Attached attachments={attachments} refocus={refocus} />
      <form onSubmit={submit} aria-busy={sending.busy}>
        <Attach attachments={attachments} />
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={isDragging ? "Drop to attach" : "Message, or / for commands"}
          rows={1}
          dir="auto"
          value={text}
          readOnly={sending.busy}
          onInput={(event) => write(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
          }}
        />
        {/^\/[^\s/]*$/.test(text) && (
          <Commands session={session} typed={text.slice(1)} choose={choose} />
        )}
        {running && (
          <button type="button" onClick={() => stop("abort")}>
            Stop
          </button>
        )}
        <button type="submit" class="primary" disabled={isEmpty} hidden={running && isEmpty}>
          {running ? "Queue" : "Send"}
        </button>
      </form>
    </div>
  );
}

interface Help {
  commands: { name: string; description: string }[];
}

function Commands(props: { session: Session; typed: string; choose(name: string): void }): VNode {
  const { value } = useLoad((options) => props.session.command("help", "", options), []);
  const { commands = [] } = (value?.data ?? {}) as Partial<Help>;
  const matches = commands.filter(({ name }) => name.startsWith(props.typed));
  return (
    <ul class="commands" aria-label="Commands" hidden={matches.length === 0}>
      {matches.map(({ name, description }) => (
        <li key={name}>
          <button type="button" class="quiet" onClick={() => props.choose(name)}>
            <code>/{name}</code> <span>{description}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
