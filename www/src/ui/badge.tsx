import type { VNode } from "preact";

export type Tone = "good" | "bad" | "warn" | "live" | "plain";

/** The states of tasks, and the outcomes of actions. */
const STATES: Record<string, [label: string, tone: Tone]> = {
  queued: ["Queued", "plain"],
  pending: ["Pending", "live"],
  prepared: ["Prepared", "plain"],
  running: ["Running", "live"],
  executing: ["Running", "live"],
  waiting: ["Waiting", "warn"],
  awaiting_approval: ["Awaiting approval", "warn"],
  cancel_requested: ["Canceling", "warn"],
  completed: ["Completed", "good"],
  confirmed: ["Confirmed", "good"],
  unknown: ["Unknown", "warn"],
  absent: ["Did not happen", "plain"],
  canceled: ["Canceled", "plain"],
  rejected: ["Denied", "bad"],
  invalid: ["Invalid", "bad"],
  failed: ["Failed", "bad"],
  stopped: ["Stopped", "bad"],
};

export const describe = (state: string): [label: string, tone: Tone] =>
  STATES[state] ?? [state, "plain"];

export function Badge({ state }: { state: string }): VNode {
  const [label, tone] = describe(state);
  return <span class={`badge ${tone}`}>{label}</span>;
}
