import { type ReactNode, useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import type { ChatTransport, FilePart } from "stayline/chat";
import { Attachments } from "stayline/client";

interface Props {
  transport: ChatTransport;
  onSend(text: string, files: FilePart[]): void;
  children: ReactNode;
}

/** The next message: its text, and files that are chosen, pasted or dropped. */
export function Composer({ transport, onSend, children }: Props): ReactNode {
  const attachments = useMemo(
    () => new Attachments((file, options) => transport.upload(file, options)),
    [transport],
  );
  const { items, isDragging, error } = useSyncExternalStore(
    attachments.subscribe,
    attachments.view,
  );
  useEffect(() => attachments.watch(document), [attachments]);

  const [text, setText] = useState("");
  const [isSending, setSending] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  const picker = useRef<HTMLInputElement>(null);

  async function send(): Promise<void> {
    if (isSending) return;
    setSending(true);
    await attachments
      .send((files) => {
        if (text.trim() || files.length > 0) onSend(text.trim(), files);
        setText("");
      })
      .catch(() => {}); // The attachment that failed says why.
    setSending(false);
  }

  const button = (label: string, name: string, act: () => void): ReactNode => (
    <button
      type="button"
      aria-label={`${label} ${name}`}
      onClick={() => {
        field.current?.focus();
        act();
      }}
    >
      {label}
    </button>
  );
  return (
    <>
      {error && <p role="alert">{error.message}</p>}
      <ul aria-label="Attachments" hidden={items.length === 0}>
        {items.map(({ key, name, preview, state, progress, error }) => (
          <li key={key}>
            {preview && <img src={preview} alt="" draggable={false} />}
            <span>
              <bdi>{name}</bdi> {error && <span role="alert">{error.message}</span>}
            </span>
            {state !== "ready" && !error && (
              <progress aria-label={`Uploading ${name}`} value={progress} />
            )}
            {error && button("Retry", name, () => attachments.retry(key))}
            {button("Remove", name, () => attachments.remove(key))}
          </li>
        ))}
      </ul>
      <form
        className={isDragging ? "dropping" : undefined}
        onSubmit={(event) => {
          event.preventDefault();
          void send();
        }}
      >
        <input
          ref={field}
          aria-label="Message"
          placeholder="Refund $5 of order 1001"
          autoComplete="off"
          value={text}
          readOnly={isSending}
          onChange={(event) => setText(event.target.value)}
        />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attachments.add(target.files ?? []);
            target.value = "";
          }}
        />
        <button type="button" onClick={() => picker.current?.click()}>
          Attach
        </button>
        <button type="submit">Send</button>
        {children}
      </form>
    </>
  );
}
