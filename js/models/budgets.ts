import type { Budget } from "../ffi/contract.ts";
import { assert, refuseUnknownIn, wholeNumber } from "../shared/assert.ts";

/** Reads what `budgets` gave. JSON would write a NaN as null, which means no bound at all. */
export function budgetsOf(given: unknown): Budget[] {
  assert(Array.isArray(given), "budgets must give a list");
  const budgets = [...given].filter((it) => it !== false);
  for (const budget of budgets) {
    const { key, maxTokens, maxDollars, windowMs } = Object(budget);
    refuseUnknownIn("A budget", Object(budget), ["key", "maxTokens", "maxDollars", "windowMs"]);
    assert(typeof key === "string", "A budget's key must be a string");
    wholeNumber("A budget's windowMs", windowMs);
    if (maxTokens !== undefined) wholeNumber("A budget's maxTokens", maxTokens);
    assert(
      maxDollars === undefined || Number.isFinite(maxDollars),
      "A budget's maxDollars must be a number",
    );
  }
  return budgets;
}
