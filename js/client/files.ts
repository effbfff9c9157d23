import type { Upload } from "../protocols/wire.ts";
import type { CallOptions } from "./options.ts";
import type { Route, Transport } from "./transport.ts";

export interface UploadOptions extends CallOptions {
  /** A `File`'s own name unless you say. */
  name?: string;
  /** A retry begins again from 0. Where only `fetch` can send, it is called once, at the end. */
  onProgress?(progress: { sent: number; total: number }): void;
}

export interface MessageOptions extends CallOptions {
  /** At most 20: uploads, their ids, or blobs to upload first. With any, the text may be empty. */
  files?: Iterable<string | Upload | Blob>;
  /** A random one unless you say. Give your own for a message to be sent once across reloads. */
  idempotencyKey?: string;
}

/** Whether models take this type as an image. Every browser shows it, and none runs it. */
export function isImage(mediaType: string): boolean {
  return /^image\/(jpeg|png|gif|webp)$/.test(mediaType);
}

/** An object URL. It has the page's origin, so it must not open as HTML or SVG. */
export function localUrl(blob: Blob, mediaType = blob.type): string {
  const type = isImage(mediaType) ? mediaType : "application/octet-stream";
  return URL.createObjectURL(blob.slice(0, blob.size, type));
}

/** The files of the session or the handoff at `path`. */
export class Files {
  readonly #transport: Transport;
  readonly #path: string[];

  constructor(transport: Transport, path: string[]) {
    this.#transport = transport;
    this.#path = [...path, "files"];
  }

  async upload(blob: Blob, options: UploadOptions = {}): Promise<Upload> {
    const { name = (blob as Partial<File>).name, onProgress } = options;
    const total = blob.size;
    let last: number | undefined;
    const onSent = (sent: number): void => {
      if (sent !== last) onProgress?.({ sent, total });
      last = sent;
    };
    const route: Route = { method: "POST", path: this.#path, query: { name }, body: blob, onSent };
    const upload = await this.#transport.json<Upload>(route, options);
    onSent(total);
    return upload;
  }

  async idsOf({ files = [], signal, onConnection }: MessageOptions): Promise<string[] | undefined> {
    const ids = new Set<string>();
    // A copy, since a file input's list empties when its form is reset.
    for (const file of [...files]) {
      const named = file instanceof Blob ? await this.upload(file, { signal, onConnection }) : file;
      ids.add(typeof named === "string" ? named : named.id);
    }
    return ids.size > 0 ? [...ids] : undefined;
  }

  download(id: string, options: CallOptions = {}): Promise<Blob> {
    return this.#transport.blob({ path: [...this.#path, id] }, options);
  }

  /** It needs the caller's credentials. */
  url(id: string): string {
    return this.#transport.url({ path: [...this.#path, id] });
  }
}
