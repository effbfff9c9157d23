import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { TaskEvent, TaskState } from "stayline/client";
import { hasStatus, useAgent } from "../agent.ts";
import { duration } from "../format.ts";
import { useAction, useLoad, useNow, useShown } from "../hooks.ts";
import { pause } from "../pause.ts";
import { go } from "../route.ts";
import { Badge } from "../ui/badge.tsx";
import { Fact, Page } from "../ui/page.tsx";
import { Empty, Loading, Problem, Underway } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { type Span, spansOf } from "./spans.ts";

const OPEN: TaskState[] = ["queued", "running", "awaiting_approval", "cancel_requested"];

export function Task({ id }: { id: string }): VNode {
  return (
    <Page title="Task" about={id ? <code class="whole">{id}</code> : "One task, step by step."}>
      {id ? <Timeline key={id} id={id} /> : <Finder title="Choose a task" />}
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

function Timeline({ id }: { id: string }): VNode {
  const { client } = useAgent();
  const canceling = useAction();
  const isShown = useShown();
  const { value, error, retry } = useLoad<TaskEvent[]>(
    async (options, show) => {
      if (!isShown) await pause(Infinity, options.signal);
      const events: TaskEvent[] = [];
      // A queued task has no events yet.
      if ((await client.tasks.get(id, options)).state === "queued") show(events);
      for await (const event of client.tasks.events(id, options)) {
        events.push(event);
        show(events);
      }
      return events;
    },
    [id, isShown],
  );
  if (hasStatus(error, 404)) return <Finder title="You have no such task" />;
  if (error) return <Problem error={error} retry={retry} />;
  if (!value) return <Loading>Loading the timeline…</Loading>;

  const state = value.findLast(({ data }) => data.state)?.data.state ?? "queued";

  function cancel(): void {
    if (!confirm("Cancel this task? A write that was already sent goes on.")) return;
    void canceling.run((options) => client.tasks.cancel(id, options));
  }

  return (
    <>
      <Chart events={value} state={state} />
      <Problem error={canceling.error} />
      {canceling.busy && <Underway cancel={canceling.cancel}>Asking the task to stop…</Underway>}
      {!canceling.busy && OPEN.includes(state) && state !== "cancel_requested" && (
        <button type="button" onClick={cancel}>
          Cancel task
        </button>
      )}
    </>
  );
}

function Chart({ events, state }: { events: TaskEvent[]; state: TaskState }): VNode {
  const now = useNow();
  const [from, last] = [events[0]?.at ?? now, events.at(-1)?.at ?? now];
  const to = OPEN.includes(state) ? Math.max(now, last) : last;
  const total = (field: "inputTokens" | "outputTokens"): string =>
    events.reduce((sum, { data }) => sum + (data[field] ?? 0), 0).toLocaleString();
  return (
    <>
      <dl class="card facts figures">
        <Fact name="State">
          <Badge state={state} />
        </Fact>
        <Fact name="Began">
          <Time at={from} />
        </Fact>
        <Fact name="Duration">{duration(to - from)}</Fact>
        <Fact name="Tokens in">{total("inputTokens")}</Fact>
        <Fact name="Tokens out">{total("outputTokens")}</Fact>
      </dl>
      <ol class="card rows timeline" aria-label="Timeline">
        {spansOf(events).map((span) => (
          <Step key={span.key} span={span} from={from} to={to} />
        ))}
      </ol>
    </>
  );
}

function Step({ span, from, to }: { span: Span; from: number; to: number }): VNode {
  const ms = (span.to ?? to) - span.from;
  const share = (part: number): string => `${(100 * part) / Math.max(to - from, 1)}%`;
  const state = span.to ? span.state : span.kind === "prompt" ? "waiting" : "running";
  return (
    <li>
      <div>
        <b>{span.title}</b> {state && <Badge state={state} />}
        {span.note && <small>{span.note}</small>}
      </div>
      <div class="track">
        <span class={span.kind} style={{ left: share(span.from - from), width: share(ms) }} />
      </div>
      <span class="took">
        {span.kind === "mark" ? `at ${duration(span.from - from)}` : duration(ms)}
      </span>
    </li>
  );
}
