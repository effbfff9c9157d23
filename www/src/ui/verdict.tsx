// What became of a decision.

import type { VNode } from "preact";
import type { Decided, Decision, Outcome as Ended, Sequel, Verdict } from "stayline/client";
import type { Tone } from "./badge.tsx";
import { Exact } from "./exact.tsx";

type Words = [text: string, tone: Tone];

const VERDICTS: Record<Verdict, Words> = {
  dispatched: ["This is approved. The call was sent.", "live"],
  denied: ["This is denied.", "good"],
  waiting: ["Your approval counts. The call needs someone else's too.", "good"],
  checking: ["Your approval is stored. The call runs only if its terms are still true.", "live"],
  void: ["The terms changed, so your approval does not count.", "warn"],
  rejected: ["You approved, but something else kept the call from running.", "bad"],
  settled: ["This is settled:", "good"],
  preempted: ["decided the same first.", "warn"],
};

const NEVER_RAN: Words = ["You approved, but the call never ran.", "bad"];

const OUTCOMES: Partial<Record<Ended, Words>> = {
  confirmed: ["This is approved, and the call succeeded.", "good"],
  failed: ["You approved, but the call failed.", "bad"],
  unknown: [
    "You approved, but no answer came. It may have happened: an operator is asked.",
    "warn",
  ],
  absent: ["You approved, but the call did not happen.", "bad"],
  rejected: NEVER_RAN,
  invalid: NEVER_RAN,
  canceled: NEVER_RAN,
};

/** A verdict, with how its call ended if that is known. */
type Told = Decided & Sequel;

const wordsOf = ({ status, outcome }: Told): Words =>
  (outcome && OUTCOMES[outcome]) ?? VERDICTS[status];

export const toneOf = (told: Told): Tone => wordsOf(told)[1];

interface Props {
  decided: Told;
  isEdit: boolean;
  /** What an operator found of an unknown outcome. */
  found?: Decision["outcome"];
}

export function Outcome({ decided, isEdit, found }: Props): VNode {
  const { status, decidedBy, result } = decided;
  const [text, tone] = wordsOf(decided);
  if (status === "waiting" && isEdit) {
    return <>Your approval counts for the new terms, and the others were asked about them.</>;
  }
  return (
    <>
      {status === "preempted" && <Exact text={`${decidedBy ?? "Someone else"} `} />}
      {text}
      {status === "settled" && (found === "absent" ? " it did not happen." : " it happened.")}{" "}
      {tone === "bad" && result && <Exact text={result} />}
    </>
  );
}
