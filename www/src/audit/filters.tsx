// The audit's filters, as fields and as the address has them.

import type { VNode } from "preact";
import type { AuditFilter } from "stayline/client";
import type { Query } from "../route.ts";
import { describe } from "../ui/badge.tsx";

const TEXTS = { tool: "Tool", requestedBy: "Asked by", approver: "Decided by", subject: "Subject" };
const DAYS = { from: "From", to: "To" };

const OUTCOMES = [
  "confirmed",
  "failed",
  "unknown",
  "absent",
  "rejected",
  "canceled",
  "invalid",
  "awaiting_approval",
  "executing",
  "prepared",
];

export function filterOf(query: Query): AuditFilter {
  const { search, tool, requestedBy, approver, subject, outcome } = query;
  // Rows show the reader's own time, so a day is theirs too. The agent explains any other text.
  const at = (day: string | undefined, time: string) => Date.parse(`${day}T${time}`) || day;
  const [from, to] = [at(query.from, "00:00"), at(query.to, "23:59:59.999")];
  return { search, tool, requestedBy, approver, subject, outcome, from, to };
}

export function Filters({ filter: { search: _, ...rest } }: { filter: AuditFilter }): VNode {
  const count = Object.values(rest).filter(Boolean).length;
  const fields = (labels: Record<string, string>, isDay = false): VNode[] =>
    Object.entries(labels).map(([name, label]) => (
      <label key={name}>
        {label}
        <input name={name} {...(isDay ? { type: "date" } : { type: "text" })} />
      </label>
    ));
  return (
    <details class="exact" open={count > 0 || undefined}>
      <summary>Filters{count > 0 && ` (${count})`}</summary>
      <div class="filters">
        {fields(TEXTS)}
        <label>
          Outcome
          <select name="outcome">
            <option value="">Any</option>
            {OUTCOMES.map((outcome) => (
              <option key={outcome} value={outcome}>
                {describe(outcome)[0]}
              </option>
            ))}
          </select>
        </label>
        {fields(DAYS, true)}
      </div>
    </details>
  );
}
