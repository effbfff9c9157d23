// The wasm instance of one host.

import process from "node:process";
import { Core } from "../ffi/core.ts";
import type { InstanceResources, Open } from "../ffi/instance.ts";
import { type Stream, streamOf } from "../ffi/streams.ts";
import type { Folder } from "./folder.ts";
import type { Objects } from "./objects.ts";
import { NodeResources } from "./resources.ts";

const COMMENT = new TextEncoder().encode(":\n\n");

export class HostCore extends Core {
  readonly #objects: Objects;
  readonly #folder: Folder;

  constructor(objects: Objects, folder: Folder) {
    super();
    this.#folder = folder;
    this.#objects = objects;
  }

  override respond<Handle>(
    open: Open<Handle>,
    use: (handle: Handle) => Promise<Response>,
  ): Promise<Response> {
    const response = super.respond(open, use);
    return process.versions.bun ? response.then(opened) : response;
  }

  override scrub(): Promise<void> {
    return this.#folder.files.scrub("all");
  }

  protected override resources(): InstanceResources {
    return new NodeResources(this.#folder.alarms.clock);
  }

  protected override broke(cause: unknown): void {
    super.broke(cause);
    this.#objects.reset();
  }
}

/** Bun sends no headers before a body's first bytes, and the first event may be long in coming. */
function opened(response: Response): Response {
  const stream: (Stream & { full?: boolean }) | undefined = streamOf(response);
  // A full stream has its first bytes, and they may be only the start of an event.
  if (response.headers.get("content-type") === "text/event-stream" && !stream?.full) {
    stream?.write(COMMENT);
  }
  return response;
}
