import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type { UsageTotal } from "stayline/client";
import { hasStatus, type Options, useAgent } from "../agent.ts";
import { useLoad } from "../hooks.ts";
import { firstOf } from "../paging.ts";
import { pause } from "../pause.ts";
import { Fact, Page } from "../ui/page.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import { Chart, costOf } from "./chart.tsx";
import { Meters } from "./meters.tsx";
import { isPriced, lastDays, type Measure, sum } from "./series.ts";

/** Ten requests for each chart. */
const MOST_TOTALS = 2000;

export function Usage(): VNode {
  const { client, me } = useAgent();
  const [dayCount, setDayCount] = useState(30);
  const [measure, setMeasure] = useState<Measure>("tokens");

  async function read(options: Options) {
    const days = lastDays(dayCount);
    const totals = (by: "model" | "caller") =>
      me.hasUsage
        ? firstOf(client.usage({ by, from: days[0], to: days.at(-1) }), MOST_TOTALS, options)
        : { items: [], next: undefined };
    const [meters, model, caller] = await Promise.all([
      client.meters.page(options),
      totals("model"),
      totals("caller"),
    ]);
    return { days, meters: meters.items, model, caller };
  }

  const { value, error, retry } = useLoad<Awaited<ReturnType<typeof read>>>(
    async (options, show) => {
      for (;;) {
        show(await read(options));
        // Until the window next gets the focus.
        await pause(Infinity, options.signal);
      }
    },
    [dayCount],
  );

  return (
    <Page title="Usage" about="What this tenant has spent, and how near it is to its limits.">
      {hasStatus(error, 403) ? (
        <Empty title="Usage is for operators">Sign in with the role “operator”.</Empty>
      ) : (
        <Problem error={error} retry={retry} />
      )}
      {!value && !error && <Loading>Loading usage…</Loading>}
      {value && <Meters meters={value.meters} />}
      {value && !me.hasUsage && (
        <Empty title="This agent keeps no daily totals">
          Give <code>createAgent</code> the option <code>usage: true</code>.
        </Empty>
      )}
      {value && me.hasUsage && (
        <>
          <div class="row switches">
            <Switch
              label="Period"
              options={[7, 30, 90].map((count) => [count, `${count} days`])}
              value={dayCount}
              choose={setDayCount}
            />
            <Switch<Measure>
              label="Measure"
              options={[
                ["tokens", "Tokens"],
                ["dollars", "Dollars"],
              ]}
              value={measure}
              choose={setMeasure}
            />
          </div>
          {value.model.items.length === 0 ? (
            <Empty title="No usage in these days">A turn is counted when it ends.</Empty>
          ) : (
            <>
              <Figures totals={value.model.items} />
              <div class="charts">
                {(["model", "caller"] as const).map((by) => (
                  <Chart
                    key={by}
                    by={by}
                    days={value.days}
                    totals={value[by].items}
                    isCut={Boolean(value[by].next)}
                    measure={measure}
                  />
                ))}
              </div>
              <p class="hint">
                Days are in UTC.
                {!value.model.items.every(isPriced) && " Costs leave out models with no price."}
              </p>
            </>
          )}
        </>
      )}
    </Page>
  );
}

function Figures({ totals }: { totals: UsageTotal[] }): VNode {
  return (
    <dl class="card facts figures">
      <Fact name="Cost">{costOf(totals)}</Fact>
      <Fact name="Tokens in">{sum(totals, (it) => it.inputTokens).toLocaleString()}</Fact>
      <Fact name="Of those, cached">{sum(totals, (it) => it.cachedTokens).toLocaleString()}</Fact>
      <Fact name="Tokens out">{sum(totals, (it) => it.outputTokens).toLocaleString()}</Fact>
    </dl>
  );
}

interface SwitchProps<T> {
  label: string;
  options: [value: T, label: string][];
  value: T;
  choose(value: T): void;
}

function Switch<T>({ label, options, value, choose }: SwitchProps<T>): VNode {
  const name = useId();
  return (
    <fieldset class="switch" aria-label={label}>
      {options.map(([it, text]) => (
        <label key={text}>
          <input type="radio" name={name} checked={it === value} onChange={() => choose(it)} />
          {text}
        </label>
      ))}
    </fieldset>
  );
}
