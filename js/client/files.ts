import type { Upload } from "../protocols/wire.ts";
import { watched } from "./body.ts";
import { disconnected } from "./failure.ts";
import type { CallOptions } from "./options.ts";
import type { Route, Transport } from "./transport.ts";

export interface UploadOptions extends CallOptions {
  /** A `File`'s own name unless you say. */
  name?: string;
  /** A retry begins again from 0. Where only `fetch` can send, it is called once, at the end. */
  onProgress?(progress: { sent: number; total: number }): void;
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

/** One session's files. */
export class Files {
  readonly #transport: Transport;
  readonly #path: string[];

  constructor(transport: Transport, session: string) {
    this.#transport = transport;
    this.#path = ["sessions", session, "files"];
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

  download(id: string, options: CallOptions = {}): Promise<Blob> {
    return this.#transport.request({ path: [...this.#path, id] }, options, (response) =>
      new Response(watched(response, this.#transport.retry.silenceMs), response)
        .blob()
        .catch((error) => Promise.reject(disconnected(error))),
    );
  }

  /** It needs the caller's credentials. */
  url(id: string): string {
    return this.#transport.url({ path: [...this.#path, id] });
  }
}
