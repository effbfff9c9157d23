// The files of a message that is being written, for a page of any framework to draw.

import { StaylineError } from "../shared/error.ts";
import { isImage, localUrl, type UploadOptions } from "./files.ts";
import { shrinkImage } from "./shrink.ts";

const MAX_FILES = 20;
/** A decoded photo takes some 50 MB, and a browser has only six connections over HTTP/1.1. */
const AT_ONCE = 2;

export interface Attachment {
  key: number;
  name: string;
  /** After shrinking. */
  bytes: number;
  state: "waiting" | "uploading" | "ready" | "failed";
  /** From 0 to 1. */
  progress: number;
  /** An image's `blob:` URL, until the attachment is sent or removed. */
  preview?: string;
  error?: Error;
}

export interface AttachmentsView {
  items: Attachment[];
  /** Files are being dragged over what `watch` was given. */
  isDragging: boolean;
  /** Why the last `add` took nothing. */
  error?: Error;
}

interface Entry<Uploaded> {
  item: Attachment;
  file: File;
  removed: AbortController;
  uploaded?: Uploaded;
}

type Uploader<Uploaded> = (
  file: File,
  options: UploadOptions & { signal: AbortSignal },
) => Promise<Uploaded>;

/** Shrinks and uploads each file as it is added. One that fails leaves the others alone. */
export class Attachments<Uploaded> {
  readonly #upload: Uploader<Uploaded>;
  readonly #entries = new Map<number, Entry<Uploaded>>();
  readonly #listeners = new Set<() => void>();
  #view: AttachmentsView = { items: [], isDragging: false };
  #lastKey = 0;

  constructor(upload: Uploader<Uploaded>) {
    this.#upload = upload;
  }

  /** A new object after each change. With `subscribe`, it suits `useSyncExternalStore`. */
  readonly view = (): AttachmentsView => this.#view;

  /** Gives a function that ends the subscription. */
  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  add(files: ArrayLike<File>): void {
    if (this.#entries.size + files.length > MAX_FILES) {
      this.#changed({ error: new Error(`a message takes at most ${MAX_FILES} files`) });
      return;
    }
    for (const file of Array.from(files)) {
      const [key, name, bytes] = [++this.#lastKey, file.name, file.size];
      const item: Attachment = { key, name, bytes, state: "waiting", progress: 0 };
      this.#entries.set(key, { item, file, removed: new AbortController() });
    }
    this.#changed({ error: undefined });
  }

  /** Stops its upload too. */
  remove(key: number): void {
    this.#drop([key]);
  }

  clear(): void {
    this.#drop([...this.#entries.keys()]);
  }

  retry(key: number): void {
    const entry = this.#entries.get(key);
    if (!entry || entry.item.state === "uploading") return;
    this.#update(entry, { state: "waiting", progress: 0, error: undefined });
  }

  /** Adds the files that are pasted or dropped in `target`. Gives a function that ends this. */
  watch(target: EventTarget): () => void {
    const ended = new AbortController();
    const on = <E>(type: string, listener: (event: E) => void): void =>
      target.addEventListener(type, listener as EventListener, { signal: ended.signal });
    const drag = (isDragging: boolean): void => {
      if (isDragging !== this.#view.isDragging) this.#changed({ isDragging });
    };
    const take = (event: Event, data: DataTransfer | null): void => {
      if (!data?.files.length) return;
      event.preventDefault();
      this.add(data.files);
    };
    on<ClipboardEvent>("paste", (event) => {
      // Word processors and spreadsheets put a picture of the copied text beside the text.
      const has = (type: string) => event.clipboardData?.types.includes(type);
      if (!(has("text/plain") && has("text/html"))) take(event, event.clipboardData);
    });
    on<DragEvent>("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      drag(true);
    });
    on("dragleave", () => drag(false));
    on<DragEvent>("drop", (event) => {
      drag(false);
      take(event, event.dataTransfer);
    });
    return () => ended.abort();
  }

  /**
   * Waits for the uploads, gives them to `submit`, and removes them once that succeeds. It throws,
   * and keeps them all, if an upload or `submit` fails.
   */
  async send<T>(submit: (uploads: Uploaded[]) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let isRenewed = false; ; isRenewed = true) {
      const entries = await this.#ready(signal);
      const keys = entries.map(({ item }) => item.key);
      try {
        const result = await submit(entries.map(({ uploaded }) => uploaded as Uploaded));
        this.#drop(keys);
        return result;
      } catch (error) {
        // An upload expires after a day, and is deleted with its session.
        const isGone = error instanceof StaylineError && error.code === "unknown_file";
        if (!isGone || isRenewed) throw error;
        for (const key of keys) this.retry(key);
      }
    }
  }

  async #ready(signal?: AbortSignal): Promise<Entry<Uploaded>[]> {
    for (;;) {
      signal?.throwIfAborted();
      const [failed] = this.#in("failed");
      if (failed) throw new Error("a file was not uploaded: remove it, or try it again");
      const ready = this.#in("ready");
      if (ready.length === this.#entries.size) return ready;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          unsubscribe();
          signal?.removeEventListener("abort", wake);
          resolve();
        };
        const unsubscribe = this.subscribe(wake);
        signal?.addEventListener("abort", wake);
      });
    }
  }

  async #run(entry: Entry<Uploaded>): Promise<void> {
    const { signal } = entry.removed;
    try {
      const file = await shrinkImage(entry.file);
      signal.throwIfAborted();
      entry.file = file;
      const preview = entry.item.preview ?? (isImage(file.type) ? localUrl(file) : undefined);
      this.#update(entry, { name: file.name, bytes: file.size, preview });
      entry.uploaded = await this.#upload(file, {
        signal,
        onProgress: ({ sent, total }) => this.#update(entry, { progress: total && sent / total }),
      });
      this.#update(entry, { state: "ready", progress: 1 });
    } catch (error) {
      this.#update(entry, { state: "failed", error: error as Error });
    }
  }

  #in(state: Attachment["state"]): Entry<Uploaded>[] {
    return [...this.#entries.values()].filter(({ item }) => item.state === state);
  }

  #drop(keys: number[]): void {
    for (const key of keys) {
      const entry = this.#entries.get(key);
      this.#entries.delete(key);
      entry?.removed.abort();
      if (entry?.item.preview) URL.revokeObjectURL(entry.item.preview);
    }
    this.#changed({ error: undefined });
  }

  #update(entry: Entry<Uploaded>, changes: Partial<Attachment>): void {
    entry.item = { ...entry.item, ...changes };
    this.#changed();
  }

  /** Starts the uploads that there is now room for, and tells the listeners. */
  #changed(changes?: Partial<AttachmentsView>): void {
    for (const entry of this.#in("waiting").slice(0, AT_ONCE - this.#in("uploading").length)) {
      entry.item = { ...entry.item, state: "uploading" };
      void this.#run(entry);
    }
    const items = [...this.#entries.values()].map(({ item }) => item);
    this.#view = { ...this.#view, ...changes, items };
    for (const listener of [...this.#listeners]) listener();
  }
}
