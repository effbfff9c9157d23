import type { AgentHandle } from "#wasm/stayline.js";
import { identity } from "../ffi/callbacks.ts";
import { coreFor, unavailable } from "../ffi/core.ts";
import { encode } from "../ffi/dispatcher.ts";
import type { Open } from "../ffi/instance.ts";
import type {
  CallerExport,
  CallerExportPage,
  Decision,
  TaskState,
  TaskStatus,
} from "../protocols/records.ts";
import { isFinal } from "../protocols/states.ts";
import type { Author, Decided, Upload } from "../protocols/wire.ts";
import { asRequest, assert, refuseUnknown } from "../shared/assert.ts";
import type { Caller, Json } from "../shared/context.ts";
import { StaylineError } from "../shared/error.ts";
import type { Exact } from "../shared/exact.ts";
import { storable, stringify } from "../shared/json.ts";
import { type JobOutcome, settlement } from "../tools/results.ts";

export interface Message {
  /** It may be empty if there are files. */
  prompt: string;
  /** New files, or the ids of the session's own. */
  files?: readonly (Blob | string | { id: string })[];
  /** `default` unless you say. */
  session?: string;
  /** A repeat with the same key gives the first task, and starts nothing. */
  idempotencyKey?: string;
  context?: Json;
}

/** What one of the staff writes to a conversation's owner. */
export interface StaffMessage extends Pick<Message, "files"> {
  /** It may be empty if there are files. */
  text: string;
  /** A repeat with the same key stores nothing. */
  idempotencyKey?: string;
}

export interface AppendedMessage extends Pick<Message, "files"> {
  author: Author["type"];
  text: string;
  /** When it was written. Now, unless you say. */
  at?: Date | string | number;
  /** Its author's id and name, which the owner sees. */
  id?: string;
  name?: string;
}

export interface FileOptions {
  /** `default` unless you say. */
  session?: string;
}

export interface AsOptions {
  /** Where the caller is, such as `slack`. The audit keeps it with their decisions. */
  surface?: string;
  /** With `tracing`: the W3C trace context that `submit` continues. */
  traceparent?: string | undefined;
}

export interface ResultOptions {
  /** Ends the wait, and leaves the task running. */
  signal?: AbortSignal;
  /** `false` gives the task as it stands. */
  wait?: boolean;
}

/** How a task ended. */
export interface TaskResult<Output = unknown> {
  taskId: string;
  state: TaskState;
  /** The model's last reply. */
  text: string;
  /** That reply as an object, if the agent has an `output`. */
  output?: Output;
  /** Why the task failed or was stopped, or its reply was cut off. */
  error?: string;
}

/** The agent, for the host's own code, acting as a caller that the host vouches for. */
export interface AgentAs<Output = unknown> {
  /** Serves a request without `authenticate`. */
  fetch(request: Request): Promise<Response>;
  /** Stores a message, which runs detached as soon as its session is free. */
  submit(message: Message): Promise<{ taskId: string }>;
  /** Stores up to 200 messages, all or none, and calls no model. */
  append(
    session: string,
    messages: readonly AppendedMessage[],
    options?: { idempotencyKey?: string },
  ): Promise<void>;
  /** Stores a file, for a message to name. A `File` has its own name unless you say. */
  upload(file: Blob, options?: FileOptions & { name?: string }): Promise<Upload>;
  download(id: string, options?: FileOptions): Promise<Response>;
  task(taskId: string): Promise<TaskStatus>;
  /** Waits until a task has ended, through any approvals, and gives its answer. */
  result(taskId: string, options?: ResultOptions): Promise<TaskResult<Output>>;
  /** Decides an inbox item, and says what became of that. */
  decide(itemId: string, decision: Exact<Decision>): Promise<Decided>;
  /** Takes a handoff, under the name that its owner is to see. */
  claim(itemId: string, options?: { name?: string }): Promise<void>;
  /** Writes to the owner of a handoff that this caller has claimed. */
  say(itemId: string, message: StaffMessage): Promise<void>;
  /** Gives a handoff back to the agent. */
  release(itemId: string): Promise<void>;
  /** Ends a `pending` action, as its owner or an operator. A repeat changes nothing. */
  settle(actionId: string, outcome: JobOutcome): Promise<void>;
  /** All that is stored about this caller. */
  export(): Promise<CallerExport>;
  /** The same a page at a time, for more than one invocation can fetch or hold. */
  exportPage(cursor?: string): Promise<CallerExportPage>;
  /** Deletes that, and strips this caller's audit rows. If it throws, call it again. */
  erase(): Promise<void>;
}

type Opener = Open<AgentHandle>;

/** With a `caller`, the host has authenticated the request itself. */
export function serve(
  agent: Opener,
  env: unknown,
  request: Request,
  caller?: string,
  surface?: string,
): Promise<Response> {
  const [core, { method }] = [coreFor(env), asRequest(request)];
  const served = core.respond(agent, (it) => it.fetch(request, env, caller, surface));
  if (method !== "DELETE") return served;
  return served.then((response) =>
    response.ok ? core.scrub().then(() => response, unavailable) : response,
  );
}

export async function erase(
  agent: Opener,
  env: unknown,
  caller: Caller,
  what: "erase" | "eraseTenant",
): Promise<void> {
  await act(agent, env, caller, what);
  await coreFor(env).scrub();
}

/** Runs one of the acts of `src/service/gateway/application.rs`. */
async function act<T>(
  agent: Opener,
  env: unknown,
  caller: Caller,
  what: unknown,
  {
    blob,
    isDownload = false,
    surface = "host",
    traceparent,
  }: AsOptions & { blob?: Blob; isDownload?: boolean } = {},
): Promise<T> {
  try {
    const args = [
      env,
      JSON.stringify(identity(caller)),
      surface,
      encode(what) ?? "",
      blob,
      isDownload,
      traceparent,
    ] as const;
    return (await coreFor(env).call(agent, (it) => it.act(...args))) as T;
  } catch (thrown) {
    throw thrown instanceof Error ? thrown : new StaylineError(thrown as never);
  }
}

export function as(agent: Opener, env: unknown, caller: Caller, options: AsOptions = {}): AgentAs {
  assert(identity(caller), "agent.as needs a caller");
  refuseUnknown(options, ["surface", "traceparent"]);
  const { surface, traceparent } = options;
  assert(typeof (traceparent ?? "") === "string", "traceparent must be a string");
  assert(
    surface === undefined || (typeof surface === "string" && /^.{1,64}$/.test(surface)),
    "surface must be 1 to 64 characters",
  );
  const run = <T>(what: unknown) => act<T>(agent, env, caller, what);
  const route = <T>(method: string, path: string[], rest?: object, bytes?: object) =>
    act<T>(
      agent,
      env,
      caller,
      { route: { method, path: path.map(encodeURIComponent), ...rest } },
      { ...bytes, surface, traceparent },
    );
  const upload = (to: string[], blob: Blob, name?: string) => {
    assert(blob instanceof Blob, "A file must be a Blob or a File");
    const query = `${new URLSearchParams({ name: name ?? (blob as Partial<File>).name ?? "" })}`;
    return route<Upload>("POST", [...to, "files"], { query }, { blob });
  };
  const idsOf = async (to: string[], files: Message["files"] = []) => {
    const ids = [];
    for (const file of files) {
      const stored = file instanceof Blob ? await upload(to, file) : file;
      ids.push(Object(stored).id ?? stored);
    }
    return ids;
  };
  const exportPage = (cursor?: string) => run<CallerExportPage>({ export: { cursor } });
  return {
    fetch: (request) => serve(agent, env, request, JSON.stringify(identity(caller)), surface),
    async submit({ prompt, files, session = "default", idempotencyKey, context }) {
      const to = sessionPath(session);
      storable("context", context);
      const body = { prompt, files: await idsOf(to, files), detach: true, queue: true };
      return route("POST", [...to, "submit"], { body, idempotencyKey, context });
    },
    async append(session, given, options = {}) {
      const [to, messages] = [sessionPath(session), [] as object[]];
      assert(Array.isArray(given), "append takes a session's name and a list of messages");
      refuseUnknown(options, ["idempotencyKey"]);
      for (const message of given as readonly AppendedMessage[]) {
        // JSON would write such a date as null, which means now.
        assert(!(message?.at instanceof Date) || message.at.toJSON(), "at is an invalid date");
        messages.push({ ...message, files: await idsOf(to, message?.files) });
      }
      await run({ append: { session, messages, ...options } });
    },
    upload: async (blob, { session = "default", name } = {}) =>
      upload(sessionPath(session), blob, name),
    download: (id, { session = "default" } = {}) =>
      route("GET", ["sessions", session, "files", id], {}, { isDownload: true }),
    task: (taskId) => route("GET", ["tasks", taskId]),
    async result(taskId, { signal, wait = true } = {}) {
      assert(typeof taskId === "string", "result takes the taskId that submit gave");
      for (;;) {
        signal?.throwIfAborted();
        const result = await run<TaskResult>({ result: taskId });
        if (!wait || isFinal(result.state)) return result;
        // The timeline's stream ends with its task, and lets the task's object sleep until then.
        const path = ["tasks", taskId, "events"];
        const { body } = await route<Response>(
          "GET",
          path,
          { query: "follow=true" },
          { isDownload: true },
        );
        // A restart cuts the stream, and the task goes on.
        await body?.pipeTo(new WritableStream(), { signal }).catch(() => {});
      }
    },
    async decide(itemId, decision) {
      const body = JSON.parse(stringify(decision) ?? "null");
      return route("POST", ["inbox", itemId], { body });
    },
    async claim(itemId, body = {}) {
      await route("POST", ["inbox", itemId, "claim"], { body });
    },
    async say(itemId, { idempotencyKey, ...message }) {
      const body = { ...message, files: await idsOf(["inbox", itemId], message.files) };
      await route("POST", ["inbox", itemId, "messages"], { body, idempotencyKey });
    },
    async release(itemId) {
      await route("POST", ["inbox", itemId, "release"]);
    },
    async settle(actionId, outcome) {
      await run({ settle: { actionId, outcome: settlement(outcome) } });
    },
    async export() {
      const { next, ...all } = await exportPage();
      for (let cursor = next; cursor !== undefined; ) {
        const page = await exportPage(cursor);
        all.sessions.push(...page.sessions);
        all.mcpLogs.push(...page.mcpLogs);
        all.audit.push(...page.audit);
        all.grants.push(...page.grants);
        cursor = page.next;
      }
      return all;
    },
    exportPage,
    erase: () => erase(agent, env, caller, "erase"),
  };
}

function sessionPath(name: string): string[] {
  assert(typeof name === "string" && name, "A session needs a name");
  return ["sessions", name];
}
