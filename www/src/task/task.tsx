import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { CallOptions, Message, Session, TaskEvent } from "stayline/client";
import { hasStatus, useAgent } from "../agent.ts";
import { History } from "../chat/history.ts";
import { useAction, useLoad } from "../hooks.ts";
import { go, type Route } from "../route.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loading, Problem, Underway } from "../ui/states.tsx";
import { hasFailed } from "./spans.ts";
import { isOpen, stateAfter, Waterfall } from "./waterfall.tsx";

/** How far back to look for a task's messages. */
const MOST_MESSAGES = 1000;

export function Task({ route: { id, query } }: { route: Route }): VNode {
  return (
    <Page title="Task" about={id ? <code class="whole">{id}</code> : "One task, step by step."}>
      {id ? (
        <Timeline key={id} id={id} session={query.session} />
      ) : (
        <Finder title="Choose a task" />
      )}
    </Page>
  );
}

function Finder({ title }: { title: string }): VNode {
  const field = useRef<HTMLInputElement>(null);

  function submit(event: Event): void {
    event.preventDefault();
    go("task", field.current?.value.trim());
  }

  return (
    <>
      <Empty title={title}>
        Follow “Timeline” under a message in Chat, or give the id of a task of your own.
      </Empty>
      <form class="controls finder" onSubmit={submit}>
        <label>
          Task id
          <input ref={field} required placeholder="task_…" />
        </label>
        <button type="submit">Open</button>
      </form>
    </>
  );
}

function Timeline({ id, session }: { id: string; session?: string }): VNode {
  const { client } = useAgent();
  const canceling = useAction();
  const { value, error, retry } = useLoad<{ createdAt: number; events: TaskEvent[] }>(
    async (options, show) => {
      const { createdAt, state } = await client.tasks.get(id, options);
      const events: TaskEvent[] = [];
      // A queued task has no events yet.
      if (state === "queued") show({ createdAt, events });
      for await (const event of client.tasks.events(id, options)) {
        events.push(event);
        show({ createdAt, events });
      }
      return { createdAt, events };
    },
    [],
  );
  const failures = value?.events.filter(({ data }) => hasFailed(data.outcome)).length;
  const { value: messages } = useLoad(
    async (options) => (session && failures ? since(client.session(session), id, options) : []),
    [failures],
  );
  if (hasStatus(error, 404)) return <Finder title="You have no such task" />;
  if (error) return <Problem error={error} retry={retry} />;
  if (!value) return <Loading>Loading the timeline…</Loading>;

  const state = stateAfter(value.events);

  function cancel(): void {
    if (!confirm("Cancel this task? A write that was already sent goes on.")) return;
    void canceling.run((options) => client.tasks.cancel(id, options));
  }

  return (
    <>
      <Waterfall {...value} messages={messages} />
      <Problem error={canceling.error} />
      {canceling.busy && <Underway cancel={canceling.cancel}>Asking the task to stop…</Underway>}
      {!canceling.busy && isOpen(state) && state !== "cancel_requested" && (
        <button type="button" onClick={cancel}>
          Cancel task
        </button>
      )}
    </>
  );
}

/** A session's messages, back to the one that began a task. */
async function since(session: Session, taskId: string, options: CallOptions): Promise<Message[]> {
  const history = new History((it) => session.messages(it));
  await history.catchUp(options);
  for (;;) {
    const { messages = [], hasOlder } = history.value;
    const isFound = messages.some((it) => it.taskId === taskId && it.role === "user");
    if (isFound || !hasOlder || messages.length >= MOST_MESSAGES) return messages;
    await history.showOlder(options);
  }
}
