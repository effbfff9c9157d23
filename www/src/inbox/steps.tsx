// Why an item has come to this person, and how far its approval has got.

import { Fragment, type VNode } from "preact";
import type { Excess, InboxItem } from "stayline/client";
import { period } from "../format.ts";
import { Exact } from "../ui/exact.tsx";

export function Steps({ progress, escalatedTo }: InboxItem): VNode {
  const { step = 1, steps = 1, needed = 1, approvedBy = [] } = progress ?? {};
  return (
    <p class="steps">
      {steps > 1 && (
        <span class="pips" aria-hidden="true">
          {Array.from({ length: steps }, (_, index) => index + 1).map((it) => (
            <span key={it} class={it < step ? "past" : it === step ? "now" : ""} />
          ))}
        </span>
      )}
      <span>
        {steps === 1 ? "This" : <b>{`Step ${step} of ${steps}`}</b>} needs{" "}
        {needed === 1 ? "one more approval" : `${needed} more approvals`}.
        {approvedBy.map((who, index) => (
          <Fragment key={who}>
            {index === 0 ? " Approved by " : ", "}
            <b>
              <Exact text={who} />
            </b>
            {index === approvedBy.length - 1 && "."}
          </Fragment>
        ))}
      </span>
      {escalatedTo && (
        <span class="badge warn">
          Escalated to <Exact text={escalatedTo} />
        </span>
      )}
    </p>
  );
}

export function OverQuota({ quota: { key, amount, max, windowMs }, used }: Excess): VNode {
  return (
    <p class="notice warn">
      <span>
        <b>
          This would exceed the quota{" "}
          <code>
            <Exact text={key} />
          </code>
          .
        </b>{" "}
        It adds {amount.toLocaleString()} to the {used.toLocaleString()} used, and the limit is{" "}
        {max.toLocaleString()} in {period(windowMs)}.
      </span>
    </p>
  );
}
