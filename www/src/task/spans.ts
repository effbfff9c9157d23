// A task's events, paired into the stretches of time that they open and close.

import type { TaskEvent } from "stayline/client";
import { CAUSES } from "../failures.ts";

export interface Span {
  key: number;
  kind: "attempt" | "action" | "prompt" | "wait" | "mark";
  title: string;
  from: number;
  /** Absent while it goes on. */
  to?: number;
  /** How it came out, in the words of a `Badge`. */
  state?: string;
  note?: string;
  actionId?: string;
}

/** A shorter wait for the session's turn gets no row of its own. */
const NOTABLE_MS = 1000;

const STOPPED = "It reached a limit on usage, or the outcome of its call is unknown.";

export const hasFailed = (outcome = ""): boolean =>
  ["failed", "invalid", "rejected"].includes(outcome);

export function spansOf(createdAt: number, events: TaskEvent[]): Span[] {
  const spans: Span[] = [];
  const open = new Map<string | undefined, Span>();
  let [attempts, before] = [0, createdAt];

  const [first] = events;
  if (first?.at !== createdAt) {
    spans.push({
      key: -1,
      kind: "wait",
      title: "Waited in the queue",
      from: before,
      to: first?.at,
    });
    before = first?.at ?? before;
  }

  for (const { type, at, data } of events) {
    const { actionId, promptId, toolName = "a tool", outcome } = data;
    const why = data.cause && CAUSES[data.cause];
    const begin = (id: string | undefined, kind: Span["kind"], title: string, from = at): void => {
      const span = { key: spans.length, kind, title, from };
      spans.push(span);
      open.set(id, span);
    };
    const end = (id: string | undefined, how: Partial<Span> = {}): void => {
      Object.assign(open.get(id) ?? {}, { to: at }, how);
      open.delete(id);
    };
    const mark = (title: string, how?: Partial<Span>): void => {
      spans.push({ key: spans.length, kind: "mark", title, from: at, to: at, ...how });
    };

    switch (type) {
      case "turn.began":
        if (open.size > 0 || at - before < NOTABLE_MS) break;
        begin("turn", "wait", "Waited for another answer to end", before);
        end("turn");
        break;
      case "attempt.began":
        end("retry");
        end("attempt");
        begin("attempt", "attempt", `Model call ${++attempts}`);
        break;
      case "attempt.ended": {
        const [input, output] = [data.inputTokens, data.outputTokens].map((it = 0) =>
          it.toLocaleString(),
        );
        const about = data.estimated ? "About " : "";
        end("attempt", { note: `${about}${input} tokens in, ${output} out` });
        break;
      }
      case "attempt.failed":
        end("attempt", { state: "failed", note: why });
        begin("retry", "wait", "Waited to try again");
        break;
      case "turn.ended":
        end("attempt", { state: data.cause ? "failed" : "canceled" });
        end("retry");
        if (why) mark("The turn failed", { note: why });
        break;
      case "task.state":
        if (data.state === "stopped") mark("Stopped", { note: STOPPED });
        break;
      case "view.changed":
        end("attempt");
        mark("The model's view changed");
        break;
      case "task.restarted":
        end("attempt", { note: "Cut off" });
        mark("The server restarted");
        break;
      case "prompt.opened":
        end(actionId);
        begin(promptId, "prompt", `Asked a person about ${toolName}`);
        break;
      case "prompt.resolved":
        end(promptId);
        break;
      case "action.dispatched":
        end(actionId);
        begin(actionId, "action", `Ran ${toolName}`);
        break;
      case "handoff.opened":
      case "handoff.returned":
        end(actionId);
        begin(actionId, "wait", "Waited for staff");
        break;
      case "handoff.claimed":
        end(actionId);
        begin(actionId, "prompt", "With staff");
        break;
      case "action.reconciling":
        mark(`Looked for the outcome of ${toolName}`);
        break;
      case "action.settled":
        if (open.has(actionId)) end(actionId, { state: outcome, actionId });
        else mark(`Settled ${toolName}`, { state: outcome, actionId });
        break;
    }
    before = at;
  }
  // A failure that was not tried again, or at once, had no wait.
  return spans.filter(({ kind, from, to }) => kind !== "wait" || to !== from);
}

/** How much of the time until `now` some span covers. Spans come in the order of their starts. */
export function covered(spans: Span[], now: number): number {
  let [total, reached] = [0, 0];
  for (const { from, to = now } of spans) {
    total += Math.max(0, to - Math.max(from, reached));
    reached = Math.max(reached, to);
  }
  return total;
}
