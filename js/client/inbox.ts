import type {
  Decided,
  Decision,
  InboxDetail,
  InboxItem,
  Sequel,
  Upload,
} from "../protocols/wire.ts";
import type { Exact } from "../shared/exact.ts";
import { Files, type MessageOptions, type UploadOptions } from "./files.ts";
import { List } from "./list.ts";
import type { CallOptions, HistoryOptions } from "./options.ts";
import { stream } from "./stream.ts";
import { keyed } from "./transport.ts";

export class Inbox extends List<InboxItem> {
  /** The item, with its conversation's newest messages: 50 unless you say. */
  get(id: string, options?: HistoryOptions): Promise<InboxDetail> {
    return this.transport.history(["inbox", id], options);
  }

  /** Says what became of the decision. */
  decide(id: string, decision: Exact<Decision>, options?: CallOptions): Promise<Decided> {
    return this.transport.post(["inbox", id], options, decision);
  }

  /** What followed the caller's decision. While the tool runs, this waits for up to `blockingMs`. */
  outcome(id: string, options?: CallOptions): Promise<Sequel> {
    return this.transport.get(["inbox", id, "outcome"], options);
  }

  /** Takes a handoff, under the name that its owner is to see. */
  async claim(id: string, options: CallOptions & { name?: string } = {}): Promise<void> {
    await this.transport.post(["inbox", id, "claim"], options, { name: options.name });
  }

  /** Stores a file for `say`. */
  upload(id: string, blob: Blob, options?: UploadOptions): Promise<Upload> {
    return new Files(this.transport, ["inbox", id]).upload(blob, options);
  }

  /** Writes to the owner of a handoff that the caller has claimed. */
  async say(id: string, text: string, options: MessageOptions = {}): Promise<void> {
    const body = { text, files: await new Files(this.transport, ["inbox", id]).idsOf(options) };
    const [path, headers] = [["inbox", id, "messages"], keyed(options.idempotencyKey)];
    await this.transport.json({ method: "POST", path, body, headers }, options);
  }

  /** Gives a handoff back to the agent. */
  async release(id: string, options?: CallOptions): Promise<void> {
    await this.transport.post(["inbox", id, "release"], options);
  }

  /** Yields at once, and then whenever the inbox may have changed. */
  changes(options: CallOptions = {}): AsyncGenerator<void, void> {
    const route = () => ({ path: ["inbox", "events"] });
    return stream(this.transport, { route, take() {}, waits: true }, options);
  }
}
