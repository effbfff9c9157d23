// A tool call in a transcript, with what came of it.

import type { VNode } from "preact";
import type { Outcome } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useAction } from "../hooks.ts";
import { Badge } from "../ui/badge.tsx";
import { Exact } from "../ui/exact.tsx";
import { Files } from "../ui/files.tsx";
import { Problem } from "../ui/states.tsx";
import { type Entry, stateOf } from "./entries.ts";

const ADVICE: Partial<Record<Outcome, string>> = {
  waiting: "This waits on staff or an outside job. The answer will appear here.",
  unknown: "This may have happened. Do not ask again: an operator will find out.",
};

const WITHDRAWN =
  "You withdrew this, or stopped the answer that asked for it. Ask again if you still want it.";

/** The outcomes whose result is the reason for them. */
const MISHAPS: (Outcome | undefined)[] = ["rejected", "failed", "invalid", "canceled"];
const REASON_LENGTH = 500;

interface Props {
  call: NonNullable<Entry["call"]>;
  taskId: string;
  /** Whether to tell the reader, who asked for it, what to do next. */
  isAdvised: boolean;
}

export function Call({ call, taskId, isAdvised }: Props): VNode {
  const { outcome, result } = call;
  const state = outcome ? stateOf(outcome, result) : "pending";
  const advice = isAdvised && (state === "withdrawn" ? WITHDRAWN : outcome && ADVICE[outcome]);
  const why = advice || (MISHAPS.includes(outcome) && result?.slice(0, REASON_LENGTH));
  const edited = call.edited && `Edited: ${JSON.stringify(call.edited)}`;
  return (
    <div class="call">
      <details>
        <summary>
          <code>
            <Exact text={call.name} />
          </code>
          <span class="gist">
            <Exact text={(edited ?? call.arguments)?.slice(0, 200).replace(/\s+/g, " ") ?? ""} />
          </span>
          <Badge state={state} />
        </summary>
        <dl>
          <dt>{edited ? "The model's arguments" : "Arguments"}</dt>
          <dd>
            <pre>
              <Exact text={call.arguments ?? "They are in an earlier message."} />
            </pre>
          </dd>
          {call.edited && (
            <>
              <dt>Changed by an approver</dt>
              <dd>
                <pre>
                  <Exact text={JSON.stringify(call.edited)} />
                </pre>
              </dd>
            </>
          )}
          <dt>Result</dt>
          <dd>
            <pre>{result ?? "None yet."}</pre>
          </dd>
        </dl>
      </details>
      <Files files={call.files} />
      {why && (
        <div class="row why">
          <p class="hint">
            <Exact text={why} />
          </p>
          {isAdvised && outcome === "waiting" && <Withdraw taskId={taskId} />}
        </div>
      )}
    </div>
  );
}

function Withdraw({ taskId }: { taskId: string }): VNode {
  const { client } = useAgent();
  const { run, busy, error } = useAction();

  function withdraw(): void {
    const question =
      "Withdraw all that this message still waits for? What was already sent goes on.";
    if (confirm(question)) void run((options) => client.tasks.cancel(taskId, options));
  }

  return (
    <>
      <button type="button" aria-busy={busy} onClick={withdraw}>
        Withdraw
      </button>
      <Problem error={error} />
    </>
  );
}
