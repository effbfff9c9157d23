import type { VNode } from "preact";

export type Tone = "good" | "bad" | "warn" | "live" | "plain";

/** The states of tasks, the outcomes of actions, and why a call was rejected. */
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
  rejected: ["Rejected", "bad"],
  denied: ["Denied", "bad"],
  refused: ["Refused by a rule", "bad"],
  over_quota: ["Over quota", "warn"],
  held: ["Held", "warn"],
  void: ["Void", "warn"],
  expired: ["Expired", "plain"],
  withdrawn: ["Withdrawn", "plain"],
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
