// A conversation's files as a tool reads them, and a result's blocks as the engine takes them.

import type * as hooks from "../ffi/contract.ts";
import type { ToolRuntime } from "../ffi/dispatcher.ts";
import type { Upload } from "../protocols/wire.ts";
import { assert } from "../shared/assert.ts";
import { type Content, type ContentBlock, render } from "./results.ts";

/** One of the conversation's files. Open it before the call ends. */
export class ConversationFile implements Upload {
  readonly id: string;
  readonly name: string;
  /** What its bytes show it to be. */
  readonly mediaType: string;
  readonly bytes: number;
  readonly #encoding: string;
  readonly #runtime: ToolRuntime;

  constructor([file, encoding]: [Upload, string | null], runtime: ToolRuntime) {
    ({ id: this.id, name: this.name, mediaType: this.mediaType, bytes: this.bytes } = file);
    this.#encoding = encoding ?? "utf-8";
    this.#runtime = runtime;
  }

  stream(): ReadableStream<Uint8Array> {
    assert(this.#runtime.files, "A file must be opened before its tool's call ends");
    return this.#runtime.files(this.id);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return new Response(this.stream()).arrayBuffer();
  }

  /** Decoded as it was saved: UTF-8, UTF-16 or Windows-1252. */
  async text(): Promise<string> {
    return new TextDecoder(this.#encoding).decode(await this.arrayBuffer());
  }

  async blob(): Promise<File> {
    return new File([new Uint8Array(await this.arrayBuffer())], this.name, {
      type: this.mediaType,
    });
  }
}

export function filesOf(runtime: ToolRuntime): ConversationFile[] {
  const listed: [Upload, string | null][] = JSON.parse(runtime.files?.() ?? "[]");
  return listed.map((file) => new ConversationFile(file, runtime));
}

/** The blocks of a result. The bytes of its new files go in `runtime.blobs`. */
export function blocksOf(
  { blocks }: Content,
  { maxLength, isDirect }: hooks.RunCall,
  runtime: ToolRuntime,
): hooks.Block[] {
  let room = maxLength;
  const text = (whole: string): hooks.Block => {
    const kept = whole.slice(0, Math.max(room, 0));
    room -= whole.length;
    return { text: kept };
  };
  const file = (blob: Blob): hooks.Block => {
    runtime.blobs ??= [];
    runtime.blobs.push(blob);
    return { file: { name: (blob as Partial<File>).name ?? "" } };
  };
  return blocks.map((block) => {
    if (block instanceof ConversationFile) return { stored: block.id };
    if (block instanceof Blob) return file(block);
    if (typeof block === "string") return text(block);
    if (block?.type === "text") return text(render(block.text));
    const json = isDirect ? render(block) : "";
    if (json.startsWith("{") && json.length <= room) {
      room -= json.length;
      return { content: JSON.parse(json) };
    }
    const blob = bytesIn(block);
    return blob ? file(blob) : text(`\n${render(block)}\n`);
  });
}

/** The file that an MCP block holds, if it holds one. */
function bytesIn(block: ContentBlock): File | undefined {
  const { data, resource: { uri = "", blob, text } = {} as never } = Object(block);
  const name = String(uri).split(/[?#]/)[0] ?? "";
  return text ? new File([text], name) : fileOf(data ?? blob, name);
}

/** A file from bytes, Base64 or a data URL. Undefined if `data` is none of those. */
export function fileOf(data: unknown, name = ""): File | undefined {
  if (data instanceof Uint8Array) return new File([data as Uint8Array<ArrayBuffer>], name);
  if (typeof data !== "string") return undefined;
  try {
    const binary = atob(data.slice(data.indexOf(",") + 1));
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return new File([bytes], name);
  } catch {
    return undefined;
  }
}

export function isFile(it: unknown): it is Blob | ConversationFile {
  return it instanceof Blob || it instanceof ConversationFile;
}
