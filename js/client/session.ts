import type {
  AskResponse,
  CommandResult,
  ContextState,
  Decided,
  Executing,
  Message,
  OpenPrompt,
  PendingMessage,
  Permission,
  PromptAnswer,
  Prompts,
  SessionEvent,
  SessionGrant,
  SessionItem,
  Submission,
  Upload,
} from "../protocols/wire.ts";
import type { Json } from "../shared/context.ts";
import type { Exact } from "../shared/exact.ts";
import { unexpected } from "./failure.ts";
import { Feed } from "./feed.ts";
import { Files, type MessageOptions, type UploadOptions } from "./files.ts";
import { Grants } from "./grants.ts";
import type { CallOptions, HistoryOptions } from "./options.ts";
import { type PollOptions, Tasks } from "./tasks.ts";
import { keyed, type Route, type Transport } from "./transport.ts";

export interface SubmitOptions extends MessageOptions, PollOptions {
  /** Waits behind a running turn, where it would otherwise be refused as `busy`. */
  queue?: boolean;
  /** Goes on past the first turn, as `follow` does. */
  follow?: boolean;
}

export interface EventsOptions extends CallOptions {
  /** The id of the last event that was seen, or of a task to read from its start. */
  after?: string;
  /** Goes on between turns, for good. It pauses while its tab is hidden. */
  follow?: boolean;
  /** With `follow`, false leaves out `text_delta`. */
  deltas?: boolean;
}

export interface Submitted {
  taskId: string;
  events: AsyncGenerator<SessionEvent, void>;
}

export class Session {
  readonly name: string;
  /** The tools that the caller allowed with `allow-session`. */
  readonly grants: Grants<SessionGrant>;
  readonly #transport: Transport;
  readonly #path: string[];
  readonly #files: Files;

  constructor(transport: Transport, name: string) {
    this.name = name;
    this.#transport = transport;
    this.#path = ["sessions", name];
    this.#files = new Files(transport, this.#path);
    this.grants = new Grants(transport, [...this.#path, "grants"]);
  }

  /** Resolves once the message is stored. Its turn then runs, whether or not you read on. */
  async submit(prompt: string, options: SubmitOptions = {}): Promise<Submitted> {
    const { queue, follow, idempotencyKey } = options;
    const files = await this.#files.idsOf(options);
    const body: Submission = { prompt, files, detach: true, receivePrompts: true, queue };
    const headers = keyed(idempotencyKey);
    const route: Route = { method: "POST", path: [...this.#path, "submit"], body, headers };
    return this.#transport.request(route, options, async (response) => {
      const taskId = response.headers.get("x-task-id");
      const opened = taskId && response.status === 200 ? response : undefined;
      if (!opened) await response.body?.cancel();
      if (!taskId) throw unexpected(response);
      const events = follow
        ? this.#turns(taskId, options, opened)
        : this.#feed(options, taskId).turnOf(taskId, opened);
      return { taskId, events };
    });
  }

  /** Stores a file for `submit`. It expires after a day, unless a message uses it. */
  upload(blob: Blob, options?: UploadOptions): Promise<Upload> {
    return this.#files.upload(blob, options);
  }

  /** The bytes of an upload, or of a file that a tool returned. */
  download(id: string, options?: CallOptions): Promise<Blob> {
    return this.#files.download(id, options);
  }

  /** One task's events from its start, through each wait and later turn, until it ends. */
  follow(taskId: string, options: PollOptions = {}): AsyncGenerator<SessionEvent, void> {
    return this.#turns(taskId, options);
  }

  /** The events of every task, from the start of the running turn until no turn is running. */
  events(options: EventsOptions = {}): AsyncGenerator<SessionEvent, void> {
    const feed = this.#feed(options, options.after);
    return options.follow ? feed.endless(options.deltas ?? true) : feed.events();
  }

  /** The session as a list shows it. */
  get(options?: CallOptions): Promise<SessionItem> {
    return this.#transport.get(this.#path, options);
  }

  /** A blank title makes the first message the title again. */
  async rename(title: string, options?: CallOptions): Promise<void> {
    await this.#transport.post([...this.#path, "rename"], options, { title });
  }

  /** The open prompts, oldest first. */
  async prompts(options?: CallOptions): Promise<OpenPrompt[]> {
    return (await this.#get<Prompts>("prompts", options)).prompts;
  }

  /** Answers a `permission_request` or an `ask_request`. */
  async answer(
    id: string,
    answer: Permission | Exact<AskResponse>,
    options?: CallOptions,
  ): Promise<void> {
    const body: PromptAnswer =
      typeof answer === "object" ? { response: answer } : { result: answer };
    await this.#transport.post([...this.#path, "prompts", id], options, body);
  }

  /** Approves a `permission_request` with new values for arguments that are `editable`. */
  amend(id: string, input: Record<string, Json>, options?: CallOptions): Promise<Decided> {
    const body: PromptAnswer = { result: true, input };
    return this.#transport.post([...this.#path, "prompts", id], options, body);
  }

  /** Oldest first. */
  messages(options?: HistoryOptions): Promise<Message[]> {
    return this.#transport.history([...this.#path, "messages"], options);
  }

  context(options?: CallOptions): Promise<ContextState> {
    return this.#get("context", options);
  }

  async executing(options?: CallOptions): Promise<boolean> {
    return (await this.#get<Executing>("executing", options)).executing;
  }

  /** The text of the next queued message. */
  async pending(options?: CallOptions): Promise<string | null> {
    return (await this.#get<PendingMessage>("pending", options)).pending;
  }

  command(name: string, args?: string, options?: CallOptions): Promise<CommandResult> {
    return this.#once("POST", ["command"], options, { name, args });
  }

  /** Stops the running turn. */
  async abort(options?: CallOptions): Promise<void> {
    await this.#once("POST", ["abort"], options);
  }

  async cancelQueue(options?: CallOptions): Promise<void> {
    await this.#once("POST", ["cancel-queue"], options);
  }

  async delete(options?: CallOptions): Promise<void> {
    await this.#once("DELETE", [], options);
  }

  async *#turns(
    taskId: string,
    options: PollOptions,
    opened?: Response,
  ): AsyncGenerator<SessionEvent, void> {
    const feed = this.#feed(options, taskId);
    yield* feed.turnOf(taskId, opened);
    // Only the task's timeline says whether it takes another turn after a long wait.
    let turns = 0;
    for await (const { type } of new Tasks(this.#transport).events(taskId, options)) {
      if (type === "turn.began" && ++turns > 1) yield* feed.turnOf(taskId);
    }
  }

  #feed(options: CallOptions, cursor?: string): Feed {
    return new Feed(this.#transport, this.name, options, cursor);
  }

  #get<T>(what: string, options?: CallOptions): Promise<T> {
    return this.#transport.get([...this.#path, what], options);
  }

  #once<T>(
    method: Route["method"],
    path: string[],
    options?: CallOptions,
    body?: object,
  ): Promise<T> {
    return this.#transport.json(
      { method, path: [...this.#path, ...path], body, once: true },
      options,
    );
  }
}
