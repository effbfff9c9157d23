// The files of the message that is being written.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Attachment, Attachments, type Upload, type UploadOptions } from "stayline/client";
import { call } from "../agent.ts";
import { sentence, size } from "../format.ts";
import { credentials } from "../token.ts";
import { Exact } from "../ui/exact.tsx";
import { Problem } from "../ui/states.tsx";

export type Uploader = (file: File, options: UploadOptions) => Promise<Upload>;

/** By message box. Like unsent text, they outlast a visit to another screen, but not the sign-in. */
const unsent = new Map<string, Attachments<Upload>>();
credentials.listen(() => {
  for (const attachments of unsent.values()) attachments.clear();
  unsent.clear();
});

/** One box's attachments, which take what is pasted or dropped anywhere on the page. */
export function useAttachments(key: string, upload: Uploader): Attachments<Upload> {
  const attachments =
    unsent.get(key) ??
    new Attachments((file, { signal, onProgress }) =>
      call((options) => upload(file, { ...options, onProgress }), signal),
    );
  unsent.set(key, attachments);
  const [, setView] = useState(attachments.view);
  useLayoutEffect(() => attachments.subscribe(() => setView(attachments.view())), [attachments]);
  useLayoutEffect(() => attachments.watch(document), [attachments]);
  return attachments;
}

export function Attach({ attachments }: { attachments: Attachments<Upload> }): VNode {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <button
        type="button"
        class="quiet attach"
        aria-label="Attach files"
        title="Attach files"
        onClick={() => picker.current?.click()}
      >
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="M17 7v9a5 5 0 0 1-10 0V6.5a3.25 3.25 0 0 1 6.5 0V16a1.5 1.5 0 0 1-3 0V7" />
        </svg>
      </button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: input }) => {
          attachments.add(input.files ?? []);
          // Otherwise choosing the same file again would be no change.
          input.value = "";
        }}
      />
    </>
  );
}

interface Props {
  attachments: Attachments<Upload>;
  /** Called before Remove or Retry, whose button then goes. */
  refocus(): void;
}

export function Attached({ attachments, refocus }: Props): VNode {
  const { items, error } = attachments.view();
  const ready = items.filter(({ state }) => state === "ready");
  const act = (what: "remove" | "retry", key: number) => (): void => {
    refocus();
    attachments[what](key);
  };
  return (
    <>
      <Problem error={error} />
      <p role="status" class="unseen">
        {items.length > 0 && `${ready.length} of ${items.length} attached`}
      </p>
      {items.length > 0 && (
        <ul class="attached" aria-label="Attachments">
          {items.map((item) => (
            <li key={item.key} class={item.state}>
              {item.preview && <Preview url={item.preview} />}
              <div>
                <span class="gist" title={item.name}>
                  <Exact text={item.name} />
                </span>
                <State item={item} />
              </div>
              {item.error && (
                <button
                  type="button"
                  aria-label={`Retry ${item.name}`}
                  onClick={act("retry", item.key)}
                >
                  Retry
                </button>
              )}
              <button
                type="button"
                class="quiet"
                aria-label={`Remove ${item.name}`}
                onClick={act("remove", item.key)}
              >
                ✕
              </button>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

/** A file may only claim to be an image. */
function Preview({ url }: { url: string }): VNode | null {
  const [isBroken, setBroken] = useState(false);
  return isBroken ? null : (
    <img src={url} alt="" draggable={false} onError={() => setBroken(true)} />
  );
}

function State({ item }: { item: Attachment }): VNode {
  if (item.error) return <span role="alert">{sentence(item.error.message)}</span>;
  if (item.state === "ready") return <small>{size(item.bytes)}</small>;
  return <progress aria-label={`Uploading ${item.name}`} value={item.progress} />;
}
