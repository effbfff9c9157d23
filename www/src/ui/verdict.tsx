// What became of a decision.

import type { VNode } from "preact";
import type { Decided, Decision, Verdict } from "stayline/client";
import { Exact } from "./exact.tsx";

const WORDS: Record<Exclude<Verdict, "settled" | "preempted">, string> = {
  dispatched: "This is approved. The call was sent.",
  denied: "This is denied.",
  waiting: "Your approval counts. The call needs someone else's too.",
  checking: "Your approval is stored. The call runs only if its terms are still true.",
  void: "The terms changed, so your approval does not count.",
  rejected: "You approved, but a quota, a hold or a rule kept the call from running.",
};

export const isAsChosen = ({ status }: Decided): boolean =>
  !["void", "rejected", "preempted"].includes(status);

interface Props {
  decided: Decided;
  isEdit: boolean;
  /** What an operator found of an unknown outcome. */
  found?: Decision["outcome"];
}

export function Outcome({ decided: { status, decidedBy }, isEdit, found }: Props): VNode {
  if (status === "preempted") {
    return <>{decidedBy ? <Exact text={decidedBy} /> : "Someone else"} decided the same first.</>;
  }
  if (status === "settled") {
    return <>This is settled: it {found === "absent" ? "did not happen" : "happened"}.</>;
  }
  if (status === "waiting" && isEdit) {
    return <>Your approval counts for the new terms, and the others were asked about them.</>;
  }
  return <>{WORDS[status]}</>;
}
