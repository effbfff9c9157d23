import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { Meter, Unit } from "stayline/client";
import { dollars, period } from "../format.ts";
import { Exact } from "../ui/exact.tsx";

const NEARLY_FULL = 0.8;

export function Meters({ meters }: { meters: Meter[] }): VNode {
  const heading = useId();
  return (
    <section class="card" aria-labelledby={heading}>
      <h2 id={heading}>Quotas and budgets</h2>
      {meters.length === 0 ? (
        <p class="hint">None is in use. Each appears here once something counts against it.</p>
      ) : (
        <ul class="gauges">
          {meters.map((meter) => (
            <Gauge key={`${meter.unit} ${meter.windowMs} ${meter.key}`} meter={meter} />
          ))}
        </ul>
      )}
      {meters.some(({ unit }) => unit !== "amount") && (
        <small>A budget also counts what sessions have reserved and not yet spent.</small>
      )}
    </section>
  );
}

const written = (amount: number, unit: Unit): string =>
  unit === "microdollars" ? dollars(amount) : amount.toLocaleString();

function Gauge({ meter: { key, unit, used, max, windowMs } }: { meter: Meter }): VNode {
  const share = used / Math.max(max, 1);
  const tone = used >= max ? "bad" : share >= NEARLY_FULL ? "warn" : "plain";
  return (
    <li>
      <div>
        <code>
          <Exact text={key} />
        </code>
        <span class={`badge ${tone}`}>{Math.floor(100 * share)}%</span>
      </div>
      <div class="track" aria-hidden="true">
        <span class={tone} style={{ width: `${100 * Math.min(share, 1)}%` }} />
      </div>
      <small>
        {unit === "amount" ? "Quota" : "Budget"}: {written(used, unit)} of {written(max, unit)}
        {unit === "tokens" && " tokens"} in {period(windowMs)}
      </small>
    </li>
  );
}
