// One write in the audit, which opens to show each step.

import type { ComponentChildren, VNode } from "preact";
import type { AuditRow, AuditStep, Rejection, Settlement } from "stayline/client";
import { useAgent } from "../agent.ts";
import { dateTime } from "../format.ts";
import { hrefOf } from "../route.ts";
import { Badge, describe } from "../ui/badge.tsx";
import { Arguments, Exact } from "../ui/exact.tsx";
import { Fact } from "../ui/page.tsx";
import { Changes, Facts } from "../ui/terms.tsx";
import { Time } from "../ui/time.tsx";

const SOURCES: Record<Settlement["source"], string> = {
  tool: "",
  reconcile: "found by reconcile",
  host: "settled by",
  operator: "settled by",
};

const STEPS: Record<AuditStep["type"], string> = {
  approved: "Approved by",
  edited: "Edited by",
  denied: "Denied by",
  expired: "Expired",
  withdrawn: "Withdrawn",
  escalated: "Escalated to",
  void: "The terms changed, so earlier approvals are void",
  over_quota: "Would exceed the quota",
};

const REJECTIONS: Record<Rejection, string> = {
  denied: "A person said no.",
  refused: "The tool's rule or the agent's authorize said no.",
  over_quota: "It would have exceeded a quota.",
  held: "Another write on the same subject was unsettled.",
  void: "Its terms kept changing.",
  expired: "No one decided in time.",
  withdrawn: "Its task was canceled, or its caller was not there to ask.",
};

export function Row({ row }: { row: AuditRow }): VNode {
  const { me } = useAgent();
  const task = <code class="whole">{row.taskId}</code>;
  const gist = row.toolArgs === null ? "" : JSON.stringify(row.toolArgs).slice(0, 200);
  return (
    <li>
      <details>
        <summary>
          <code>{row.toolName}</code>
          <span class={row.preview ? "gist titled" : "gist"}>
            <Exact text={row.preview?.title ?? gist} />
          </span>
          <Badge state={row.rejection ?? row.outcome} />
          <small class="by">
            <Time at={row.requestedAt} /> · asked by <Exact text={row.requestedBy} />
            <Deciders row={row} how="approved" />
            <Deciders row={row} how="denied" />
          </small>
        </summary>
        <div class="stack">
          {row.preview && <Facts facts={row.preview.facts} />}
          <Arguments value={row.toolArgs} />
          <ol class="history">
            <Line at={row.requestedAt} what="Asked for by" who={row.requestedBy} />
            {row.steps?.map((step, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: steps have no ids, and are only added to
              <Step key={index} step={step} />
            )) ?? (
              // A row from before the audit kept steps has only its last decision.
              <Line at={row.decidedAt} what={verdict(row)} who={row.decidedBy} why={row.reason} />
            )}
            <Line at={row.dispatchedAt} what="Sent" />
            {row.settlements.map(({ at, outcome, source, by, reason }) => {
              const what = [describe(outcome)[0], SOURCES[source]].filter(Boolean).join(", ");
              return <Line key={`${at} ${outcome}`} at={at} what={what} who={by} why={reason} />;
            })}
          </ol>
          <dl class="facts long">
            <Fact name="Why it never ran">{row.rejection && REJECTIONS[row.rejection]}</Fact>
            <Fact name="Subject">{row.subject && <Exact text={row.subject} />}</Fact>
            <Fact name="Result">{row.result && <Exact text={row.result} />}</Fact>
            <Fact name="Idempotency key">
              {row.idempotencyKey && <code class="whole">{row.idempotencyKey}</code>}
            </Fact>
            <Fact name="Prepared hash">
              <code class="whole">{row.preparedHash}</code>
            </Fact>
            <Fact name="Task">
              {row.requestedBy === me.actorId ? (
                <a href={hrefOf("task", row.taskId)}>{task}</a>
              ) : (
                task
              )}
            </Fact>
          </dl>
        </div>
      </details>
    </li>
  );
}

function Deciders({ row, how }: { row: AuditRow; how: "approved" | "denied" }): VNode | null {
  const last = { type: row.approved ? "approved" : "denied", by: row.decidedBy };
  const steps = (row.steps ?? [last]).filter(
    ({ type }) => (type === "edited" ? "approved" : type) === how,
  );
  const names = [...new Set(steps.flatMap(({ by }) => by ?? []))];
  if (names.length === 0) return null;
  return (
    <>
      {` · ${how} by `}
      <Exact text={names.join(", ")} />
    </>
  );
}

function verdict({ approved, decidedBy }: AuditRow): string {
  if (decidedBy) return approved ? "Approved by" : "Denied by";
  return approved ? "Approved" : "Expired or withdrawn";
}

function Step({ step }: { step: AuditStep }): VNode {
  const { type, at, by, role, surface, reason, changes, preparedHash } = step;
  if (type === "escalated") return <Line at={at} what={STEPS[type]} who={role} />;
  if (type === "over_quota") return <Line at={at} what={STEPS[type]} who={reason} />;
  return (
    <Line at={at} what={STEPS[type]} who={by} why={reason}>
      <small>
        {type !== "void" && (
          <>
            {by ? "as" : "while it waited on"} <Exact text={role ?? "the caller"} /> ·{" "}
          </>
        )}
        {surface && (
          <>
            via <Exact text={surface} /> ·{" "}
          </>
        )}
        terms <code title={preparedHash}>{preparedHash.slice(-8)}</code>
      </small>
      {changes && <Changes changes={changes} />}
    </Line>
  );
}

interface LineProps {
  at: number | null;
  what: string;
  who?: string | null;
  why?: string | null;
  children?: ComponentChildren;
}

function Line({ at, what, who, why, children }: LineProps): VNode | null {
  if (at === null) return null;
  return (
    <li>
      <span class="hint">{dateTime(at)}</span>
      <div>
        {what} <b>{who && <Exact text={who} />}</b>{" "}
        {why && (
          <q>
            <Exact text={why} />
          </q>
        )}{" "}
        {children}
      </div>
    </li>
  );
}
