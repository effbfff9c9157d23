// Stored files: an image as a thumbnail that opens, and any other as a download.

import { createContext, type VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { type FileLink, isImage } from "stayline/client";
import type { Options } from "../agent.ts";
import { size } from "../format.ts";
import { useAction } from "../hooks.ts";
import { save } from "../save.ts";
import { Exact } from "./exact.tsx";
import { Problem } from "./states.tsx";

/** A link lasts at least 45 minutes. */
const FRESH_MS = 30 * 60_000;

/** Reads again whatever holds this file, for a new link to it. */
export type Relink = (id: string, options: Options) => Promise<{ files?: FileLink[] }[]>;
export const RelinkContext = createContext<Relink>(undefined as never);

export function Files({ files }: { files?: FileLink[] }): VNode | null {
  if (!files?.length) return null;
  return (
    <ul class="files" aria-label="Files">
      {files.map((file) => (
        <Stored key={file.id} file={file} />
      ))}
    </ul>
  );
}

function Stored({ file }: { file: FileLink }): VNode {
  const { url, isStale, renew, error } = useLink(file);
  const [broken, setBroken] = useState<string>();
  const [isOpen, setOpen] = useState(false);

  function download(event: Event): void {
    if (!isStale()) return;
    event.preventDefault();
    renew(save);
  }

  const link = (
    <a class="file" href={url} download onClick={download}>
      <span class="name">
        <Exact text={file.name} />
      </span>
      <small>
        {file.mediaType}, {size(file.bytes)}
      </small>
    </a>
  );
  const image = (
    <img
      src={url}
      alt={file.name}
      loading="lazy"
      draggable={false}
      onError={() => (isStale() ? renew() : setBroken(url))}
    />
  );
  return (
    <li>
      {isImage(file.mediaType) && broken !== url ? (
        <>
          <button type="button" class="thumb" title={file.name} onClick={() => setOpen(true)}>
            {image}
          </button>
          {isOpen && (
            <dialog ref={show} class="viewer" aria-label={file.name} onClose={() => setOpen(false)}>
              <header>
                {link}
                <button type="button" onClick={(it) => it.currentTarget.closest("dialog")?.close()}>
                  Close
                </button>
              </header>
              {image}
            </dialog>
          )}
        </>
      ) : (
        link
      )}
      <Problem error={error} />
    </li>
  );
}

const show = (dialog: HTMLDialogElement | null): void => dialog?.showModal();

/** A file's URL, and a way to replace it on a page that has outlived it. */
function useLink({ id, url }: FileLink) {
  const relink = useContext(RelinkContext);
  const { run, error } = useAction();
  const link = useMemo(() => ({ url, readAt: Date.now() }), [url]);
  const renew = (then?: (url: string) => void): void =>
    void run(async (options) => {
      const files = (await relink(id, options)).flatMap((it) => it.files ?? []);
      const fresh = files.find((it) => it.id === id);
      if (!fresh) throw new Error("this file is no longer stored");
      // The end of the action draws this.
      Object.assign(link, { url: fresh.url, readAt: Date.now() });
      then?.(fresh.url);
    });
  return { url: link.url, isStale: () => Date.now() - link.readAt > FRESH_MS, renew, error };
}
