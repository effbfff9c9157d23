import { disconnected, isTransient } from "../client/failure.ts";
import { Files, localUrl, type UploadOptions } from "../client/files.ts";
import type { CallOptions } from "../client/options.ts";
import { readEvents } from "../client/sse.ts";
import type { Route, Transport } from "../client/transport.ts";
import type { AskRequest, AskResponse, PermissionPrompt } from "../protocols/wire.ts";
import { StaylineError } from "../shared/error.ts";
import {
  type ChatMessage,
  type ChatPage,
  type ChatPart,
  Follower,
  type FollowOptions,
  isOnPage,
} from "./follower.ts";

/** The data parts of an assistant's message: `UIMessage<unknown, ChatData>`. */
export type ChatData<Output = unknown> = {
  /** The answer as an object, if the agent has an `output`. */
  output: Output;
  ask: {
    id: string;
    toolCallId: string;
    request: AskRequest;
    expiresAt: number;
    state: "open" | "answered" | "cancelled";
  };
  /** What to show beside a call's approval. `id` is the approval's. */
  approval: Pick<PermissionPrompt, "id" | "preview" | "changes" | "editable"> & {
    toolCallId: string;
    state: "open" | "approved" | "denied";
  };
  waiting: {
    taskId: string;
    toolCallId: string;
    toolName: string;
    role?: string;
    /** The conversation is with people of that role. */
    handoff?: boolean;
    expiresAt: number;
    state: "waiting" | "ended";
  };
  unknown: { taskId: string; toolCallId: string; toolName: string; state: "unknown" | "settled" };
};

/** An upload, as a part for `sendMessage({ files })`. */
export interface FilePart {
  type: "file";
  mediaType: string;
  filename: string;
  /** A `blob:` URL, for this page to show. The agent is sent the id instead. */
  url: string;
  providerMetadata: { stayline: { id: string } };
}

interface Reconnect {
  abortSignal?: AbortSignal;
  headers?: Record<string, string> | Headers;
}

interface Send extends Reconnect {
  trigger: "submit-message" | "regenerate-message";
  messageId?: string;
  messages: ChatMessage[];
  body?: { answers?: Record<string, AskResponse> };
}

// biome-ignore lint/suspicious/noExplicitAny: each version of the AI SDK has its own chunk type
type Chunks = ReadableStream<any>;

const CUT = "the stream ended before the answer did";
const LAST_CHUNKS = ["finish", "abort", "error"];

/** One session, as a `ChatTransport` of `ai` 6 or 7. */
export class ChatTransport {
  readonly resumeStreamIsReplay = true;
  readonly #transport: Transport;
  readonly #name: string;
  readonly #options: CallOptions;
  readonly #follower: Follower;
  readonly #files: Files;

  constructor(transport: Transport, name: string, options: CallOptions = {}) {
    this.#transport = transport;
    this.#name = name;
    this.#options = options;
    this.#files = new Files(transport, ["sessions", name]);
    this.#follower = new Follower(transport, name, (signal) =>
      this.messages({ ...options, signal }),
    );
  }

  /** The stored conversation. An answer that is under way has no parts: resume its stream. */
  messages<UIMessage = ChatMessage>(options?: CallOptions): Promise<UIMessage[]> {
    return this.#transport.get(["chat", this.#name, "messages"], options);
  }

  /** Uploads a file ahead of its message, so that it has progress and is sent only once. */
  async upload(blob: Blob, options?: UploadOptions): Promise<FilePart> {
    const { id, name, mediaType } = await this.#files.upload(blob, {
      ...this.#options,
      ...options,
    });
    const url = localUrl(blob, mediaType);
    return { type: "file", mediaType, filename: name, url, providerMetadata: { stayline: { id } } };
  }

  /** Stops the turn itself. The `stop()` of `useChat` only drops the connection. */
  async stop(options?: CallOptions): Promise<void> {
    const route: Route = { method: "POST", path: ["chat", this.#name, "stop"], once: true };
    await this.#transport.json(route, options);
    this.#follower.reload();
  }

  /**
   * Answers an approval that was asked again after its turn. The AI SDK sends only the answers in
   * the conversation's last step.
   */
  async answer(
    { id, approved }: { id: string; approved: boolean },
    options?: CallOptions,
  ): Promise<void> {
    const path = ["sessions", this.#name, "prompts", id];
    await this.#transport.post(path, options, { result: approved });
    this.#follower.reload();
  }

  /**
   * Loads the history into `page` and keeps it current: it resumes a broken stream, and reloads
   * when the conversation moves elsewhere. It gives a function that ends this.
   */
  follow(page: ChatPage, options?: FollowOptions): () => void {
    return this.#follower.follow(page, options);
  }

  async sendMessages(send: Send): Promise<Chunks> {
    const { trigger, messageId, messages } = send;
    const news = whatIsNew(send, this.#files);
    const body = { ...send.body, id: this.#name, trigger, messageId, messages: news };
    const once = trigger === "regenerate-message" || undefined;
    const chunks = await this.#open({ method: "POST", path: ["chat"], body, once }, send);
    // The previous answer may still change on the server, and no stream will carry that.
    const last = messages.at(-1);
    if (last?.role === "user" ? this.#follower.hasLeft(messages.at(-2)) : once) {
      this.#follower.reload();
    }
    return chunks as Chunks;
  }

  async reconnectToStream(reconnect: Reconnect): Promise<Chunks | null> {
    return this.#open({ path: ["chat", this.#name, "stream"] }, reconnect);
  }

  async #open(route: Route, { abortSignal: signal, headers }: Reconnect): Promise<Chunks | null> {
    const end = this.#follower.begin();
    const isResumed = route.method === undefined;
    const response = await this.#transport
      .request(
        { ...route, headers: Object.fromEntries(new Headers(headers)) },
        { ...this.#options, signal },
        async (response) => response,
      )
      .catch((error) => {
        end(isResumed && !signal?.aborted ? "stale" : "dropped");
        throw error;
      });
    // A resumed stream holds one answer, so reload the history for the messages around it.
    const done = (): void => end(isResumed ? "stale" : "done");
    if (response.status === 204) {
      done();
      return null;
    }
    if (!isResumed) this.#follower.own(response.headers.get("x-task-id"));
    // The server sends this comment before an error that only means "open another stream".
    let mustResume = false;
    const events = readEvents<{ data: ChatPart }>(
      response,
      this.#transport.retry.silenceMs,
      (it) => {
        mustResume ||= it === "resume";
      },
    );
    const leave = (): void => void events.return();
    return new ReadableStream<ChatPart>({
      pull: async (stream) => {
        try {
          const chunk = (await events.next()).value?.data;
          if (!chunk || (mustResume && chunk.type === "error")) throw disconnected(new Error(CUT));
          this.#follower.see(chunk);
          stream.enqueue(chunk);
          if (!LAST_CHUNKS.includes(chunk.type)) return;
          done();
        } catch (error) {
          const isCut = error instanceof StaylineError && isTransient(error) && !signal?.aborted;
          const willResume = isCut && this.#follower.isFollowing;
          end(willResume ? "broken" : "dropped");
          if (!willResume) {
            leave();
            throw error;
          }
        }
        leave();
        stream.close();
      },
      cancel: () => {
        end("dropped");
        leave();
      },
    });
  }
}

/** The agent keeps the history, and reads only the newest message and the page's answers. */
function whatIsNew({ trigger, messageId, messages }: Send, files: Files): ChatMessage[] {
  const newest = (role: string) => messages.findLast((message) => message.role === role);
  const user = trigger === "regenerate-message" ? newest("user") : messages.at(-1);
  const wanted = [user, newest("assistant"), messages.find(({ id }) => id === messageId)];
  return messages
    .filter((message) => wanted.includes(message))
    .map(({ id, role, parts, metadata }) => ({
      id,
      role,
      ...(role === "user" && { metadata }),
      parts: role === "assistant" ? parts.flatMap(answered) : parts.map((it) => named(it, files)),
    }));
}

/** Gives a `FilePart` the URL by which the agent knows its upload. */
function named(part: ChatPart, files: Files): ChatPart {
  const id = Object(part.providerMetadata).stayline?.id;
  return id ? { ...part, url: files.url(id), providerMetadata: undefined } : part;
}

function answered(part: ChatPart): ChatPart[] {
  const { type, state, approval, input, callProviderMetadata, output, errorText } = part;
  if (state === "approval-responded") return [{ type, state, approval, input }];
  return isOnPage(part) ? [{ type, state, callProviderMetadata, output, errorText }] : [];
}
