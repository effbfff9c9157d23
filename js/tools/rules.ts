// Reads what a tool's `approval`, `preview` and `quotas` give. `src/domain` checks their ranges.

import type * as hooks from "../ffi/contract.ts";
import { assert, refuseUnknownIn, wholeNumber } from "../shared/assert.ts";
import { isPlainObject } from "../shared/json.ts";

const LINE_LENGTH = 2000;

export function approvalOf(given: unknown): hooks.Approval {
  const rules = (Array.isArray(given) ? [...given] : [given]).filter((it) => it !== false);
  const denial = rules.find((it) => typeof Object(it).deny === "string");
  if (denial) {
    refuseUnknownIn("A denial", denial, ["deny"]);
    return { deny: denial.deny.slice(0, LINE_LENGTH) };
  }
  const steps = rules.map(stepOf);
  const [step] = steps;
  if (!step) return "nobody";
  const { role, count, summary, expiresMs, escalate } = step;
  if (steps.length > 1 || count !== 1 || expiresMs !== undefined || escalate) return { steps };
  return role === undefined ? "caller" : { role: { role, summary } };
}

function stepOf(given: unknown): hooks.Step {
  if (given === "caller") return { count: 1 };
  const step = Object(given);
  const { caller, role, count = 1, summary, escalate } = step;
  const expiresMs =
    step.expiresMs === undefined ? undefined : wholeNumber("expiresMs", step.expiresMs);
  if (caller === true) {
    refuseUnknownIn("The caller's step", step, ["caller", "expiresMs"]);
    return { count: 1, expiresMs };
  }
  assert(
    isName(role) && step.deny === undefined,
    'an approval must be false, "caller", { role } or { deny: reason }, or a list of these',
  );
  refuseUnknownIn("An approval", step, ["role", "summary", "count", "expiresMs", "escalate"]);
  assert(summary == null || typeof summary === "string", "an approval's summary must be a string");
  if (escalate !== undefined) {
    refuseUnknownIn("escalate", Object(escalate), ["afterMs", "role"]);
    assert(isName(escalate?.role), "escalate needs a role");
    wholeNumber("escalate.afterMs", escalate.afterMs);
  }
  const line = summary?.slice(0, LINE_LENGTH) || undefined;
  return { role, count: wholeNumber("count", count), summary: line, expiresMs, escalate };
}

export function previewOf(given: unknown): hooks.Preview {
  const { title, facts = {} } = Object(given);
  assert(typeof title === "string", "preview must give { title, facts }");
  refuseUnknownIn("A preview", Object(given), ["title", "facts"]);
  assert(facts instanceof Object && isPlainObject(facts), "facts must hold each value by label");
  const shown = Object.entries(facts).map(([label, value]): [string, string] => {
    // A promise that was not awaited would read the same whatever became of the record.
    assert(
      ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value),
      `The fact "${label}" must be a string, a number or a boolean`,
    );
    return [label, String(value)];
  });
  return { title, facts: shown };
}

export function quotasOf(given: unknown): hooks.Quota[] {
  assert(Array.isArray(given), "quotas must give a list");
  const quotas = [...given].filter((it) => it !== false);
  return quotas.map((quota) => {
    const { key, amount, max, windowMs, over } = Object(quota);
    refuseUnknownIn("A quota", Object(quota), ["key", "amount", "max", "windowMs", "over"]);
    assert(isName(key), "A quota's key must be a string");
    if (over !== undefined) {
      assert(isName(over?.role), "A quota's over must be { role }");
      refuseUnknownIn("A quota's over", over, ["role"]);
    }
    return {
      key,
      amount: wholeNumber("A quota's amount", amount),
      max: wholeNumber("A quota's max", max),
      windowMs: wholeNumber("A quota's windowMs", windowMs),
      over: over?.role,
    };
  });
}

function isName(name: unknown): name is string {
  return typeof name === "string" && name !== "";
}
