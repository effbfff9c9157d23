// A task's time from its message to its end, in rows that add up.

import type { VNode } from "preact";
import type { Message, TaskEvent, TaskState } from "stayline/client";
import { resultOf } from "../chat/entries.ts";
import { duration } from "../format.ts";
import { useNow } from "../hooks.ts";
import { Badge } from "../ui/badge.tsx";
import { Exact } from "../ui/exact.tsx";
import { Fact } from "../ui/page.tsx";
import { Time } from "../ui/time.tsx";
import { covered, hasFailed, type Span, spansOf } from "./spans.ts";

const OPEN: TaskState[] = ["queued", "running", "awaiting_approval", "cancel_requested"];
const REASON_LENGTH = 500;

export const stateAfter = (events: TaskEvent[]): TaskState =>
  events.findLast(({ data }) => data.state)?.data.state ?? "queued";

export const isOpen = (state: TaskState): boolean => OPEN.includes(state);

interface Props {
  createdAt: number;
  events: TaskEvent[];
  /** Events hold no content, so only these can say why a call failed. */
  messages?: Message[];
}

export function Waterfall({ createdAt: from, events, messages = [] }: Props): VNode {
  const [now, state, last] = [useNow(), stateAfter(events), events.at(-1)?.at ?? from];
  const to = isOpen(state) ? Math.max(now, last) : last;
  const spans = spansOf(from, events);
  const busy = covered(spans, to);
  const overlap = spans.reduce((sum, it) => sum + (it.to ?? to) - it.from, 0) - busy;
  const failures = spans.filter((it) => it.actionId && hasFailed(it.state)).length;

  const total = (field: "inputTokens" | "outputTokens"): string =>
    events.reduce((sum, { data }) => sum + (data[field] ?? 0), 0).toLocaleString();

  function reasonFor({ actionId, state }: Span): string | undefined {
    if (!actionId || !hasFailed(state)) return undefined;
    const told = messages.findLast((it) => it.actionId === actionId && it.outcome === state);
    return told ? resultOf(told).slice(0, REASON_LENGTH) : "The reason is in its conversation.";
  }

  return (
    <>
      <dl class="card facts figures">
        <Fact name="State">
          {state === "completed" && failures > 0 ? (
            <span class="badge warn">
              Ended, with {failures} failed {failures === 1 ? "call" : "calls"}
            </span>
          ) : (
            <Badge state={state} />
          )}
        </Fact>
        <Fact name="Began">
          <Time at={from} />
        </Fact>
        <Fact name="Duration">
          <Took ms={to - from} />
        </Fact>
        <Fact name="Tokens in">{total("inputTokens")}</Fact>
        <Fact name="Tokens out">{total("outputTokens")}</Fact>
      </dl>
      <ol class="card rows timeline" aria-label="Timeline">
        {spans.map((span) => (
          <Step key={span.key} span={span} note={reasonFor(span)} from={from} to={to} />
        ))}
        <li class="hint">
          <div>Between steps</div>
          <span class="took">
            <Took ms={to - from - busy} />
          </span>
        </li>
      </ol>
      {overlap > 0 && <p class="hint">Rows that ran at once overlap by {duration(overlap)}.</p>}
    </>
  );
}

function Took({ ms }: { ms: number }): VNode {
  return <data value={ms}>{duration(ms)}</data>;
}

function Step(props: { span: Span; note?: string; from: number; to: number }): VNode {
  const { span, note = span.note, from, to } = props;
  const ms = (span.to ?? to) - span.from;
  const share = (part: number): string => `${(100 * part) / Math.max(to - from, 1)}%`;
  const isWait = span.kind === "prompt" || span.kind === "wait";
  const state = span.to ? span.state : isWait ? "waiting" : "running";
  return (
    <li>
      <div>
        <b>{span.title}</b> {state && <Badge state={state} />}
        {note && (
          <small>
            <Exact text={note} />
          </small>
        )}
      </div>
      <div class="track">
        <span class={span.kind} style={{ left: share(span.from - from), width: share(ms) }} />
      </div>
      <span class="took">
        {span.kind === "mark" ? `at ${duration(span.from - from)}` : <Took ms={ms} />}
      </span>
    </li>
  );
}
