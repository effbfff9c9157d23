// Daily totals, grouped for a chart.

import type { UsageTotal } from "stayline/client";

export type Measure = "tokens" | "dollars";

const DAY_MS = 86_400_000;
/** More colours than this are hard to tell apart. */
const NAMED = 5;

export interface Series {
  /** Absent for the series that holds all the smaller ones. */
  name?: string;
  /** Its place by size, which gives it its colour. */
  rank: number;
  totals: UsageTotal[];
}

/** The last `count` days in UTC, oldest first. */
export function lastDays(count: number): string[] {
  const first = Date.now() - (count - 1) * DAY_MS;
  return Array.from({ length: count }, (_, index) =>
    new Date(first + index * DAY_MS).toISOString().slice(0, 10),
  );
}

export const sum = (totals: UsageTotal[], of: (total: UsageTotal) => number): number =>
  totals.reduce((all, total) => all + of(total), 0);

/** In tokens or microdollars. */
export const amountOf = (totals: UsageTotal[], measure: Measure): number =>
  sum(totals, (it) =>
    measure === "tokens" ? it.inputTokens + it.outputTokens : (it.microdollars ?? 0),
  );

export const isPriced = ({ microdollars }: UsageTotal): boolean => microdollars !== undefined;

/** Largest first. */
export function seriesOf(totals: UsageTotal[], measure: Measure): Series[] {
  const groups = new Map<string, UsageTotal[]>();
  for (const total of totals) {
    const { actorId, model = "Unknown model", provider } = total;
    const name = actorId ?? (provider ? `${model} (${provider})` : model);
    groups.set(name, [...(groups.get(name) ?? []), total]);
  }
  const all = Array.from(groups, ([name, totals]) => ({ name, totals }));
  all.sort((a, b) => amountOf(b.totals, measure) - amountOf(a.totals, measure));
  const rest = all.splice(NAMED).flatMap(({ totals }) => totals);
  const shown = rest.length > 0 ? [...all, { totals: rest }] : all;
  return shown.map((it, rank) => ({ ...it, rank }));
}

/** The least round number that is at least `amount`, for the top of an axis. */
export function roundUp(amount: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(amount, 10)));
  return ([1, 2, 3, 4, 6, 8].find((it) => it * power >= amount) ?? 10) * power;
}
