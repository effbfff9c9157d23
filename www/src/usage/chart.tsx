import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { UsageTotal } from "stayline/client";
import { dollars } from "../format.ts";
import { Exact } from "../ui/exact.tsx";
import { amountOf, isPriced, type Measure, roundUp, type Series, seriesOf, sum } from "./series.ts";

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact" });

const dayName = (day = ""): string => DAY.format(new Date(day));

export const costOf = (totals: UsageTotal[]): string =>
  totals.some(isPriced) ? dollars(amountOf(totals, "dollars")) : "No price";

interface Props {
  by: "model" | "caller";
  days: string[];
  totals: UsageTotal[];
  /** The earliest days were left out, as they would take too many requests. */
  isCut: boolean;
  measure: Measure;
}

/** A stacked bar for each day. The tables under it give the same in numbers. */
export function Chart({ by, days, totals, isCut, measure }: Props): VNode {
  const heading = useId();
  const series = seriesOf(totals, measure);
  const on = (day: string, all = totals) => all.filter((it) => it.day === day);
  const top = roundUp(Math.max(...days.map((day) => amountOf(on(day), measure))));
  const brief = measure === "tokens" ? COMPACT.format : dollars;
  return (
    <section class="card" aria-labelledby={heading}>
      <h2 id={heading}>By {by}</h2>
      {isCut && (
        <p class="notice warn">
          There are too many totals to read. These are the newest {totals.length.toLocaleString()},
          so {dayName(totals.at(-1)?.day)} and the days before it are incomplete.
        </p>
      )}
      <div
        class="chart"
        role="img"
        aria-label={`Daily ${measure} by ${by}, as in the tables below`}
      >
        <div class="amounts">
          <span>{brief(top)}</span>
          <span>{brief(top / 2)}</span>
          <span>0</span>
        </div>
        <div class="bars">
          {days.map((day) => (
            <div key={day} title={`${dayName(day)}: ${brief(amountOf(on(day), measure))}`}>
              {series.map(({ rank, totals }) => {
                const share = amountOf(on(day, totals), measure) / top;
                const style = { height: `${100 * share}%` };
                return share > 0 && <span key={rank} class={`series-${rank}`} style={style} />;
              })}
            </div>
          ))}
        </div>
        <div class="days">
          <span>{dayName(days[0])}</span>
          <span>{dayName(days.at(-1))}</span>
        </div>
      </div>
      <Totals about={by === "model" ? "Model" : "Caller"}>
        {series.map((it) => (
          <Row key={it.rank} totals={it.totals}>
            <span class="keyed">
              <span class={`swatch series-${it.rank}`} />
              <Name {...it} />
            </span>
          </Row>
        ))}
      </Totals>
      <details class="exact">
        <summary>Day by day</summary>
        <Totals about="Day">
          {days.toReversed().flatMap((day) =>
            series.map((it) => (
              <Row key={`${day} ${it.rank}`} totals={on(day, it.totals)}>
                <span>
                  {dayName(day)} · <Name {...it} />
                </span>
              </Row>
            )),
          )}
        </Totals>
      </details>
    </section>
  );
}

function Name({ name }: Series): VNode {
  return name === undefined ? <i>All others</i> : <Exact text={name} />;
}

function Totals({ about, children }: { about: string; children: VNode[] }): VNode {
  return (
    <table class="totals">
      <thead>
        <tr>
          {[about, "Turns", "Tokens", "Cost"].map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

function Row({ totals, children }: { totals: UsageTotal[]; children: VNode }): VNode | null {
  if (totals.length === 0) return null;
  return (
    <tr>
      <th scope="row">{children}</th>
      <td>{sum(totals, (it) => it.turns).toLocaleString()}</td>
      <td>{amountOf(totals, "tokens").toLocaleString()}</td>
      <td>{costOf(totals)}</td>
    </tr>
  );
}
