import type { VNode } from "preact";
import type { Reading } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useAction } from "../hooks.ts";
import { hrefOf, type Route } from "../route.ts";
import { save } from "../save.ts";
import { Exact } from "../ui/exact.tsx";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Search } from "../ui/search.tsx";
import { Empty, Problem, Underway } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Filters, filterOf } from "./filters.tsx";
import { Row } from "./row.tsx";

export function Audit({ route }: { route: Route }): VNode {
  const { me } = useAgent();
  const isReadings = route.id === "readings";
  return (
    <Page
      title="Audit"
      about="Every write in this tenant, and what support has read, newest first."
    >
      {me.isOperator ? (
        <>
          <nav class="tabs" aria-label="Records">
            <a href={hrefOf("audit")} aria-current={!isReadings && "page"}>
              Writes
            </a>
            <a href={hrefOf("audit", "readings")} aria-current={isReadings && "page"}>
              Readings
            </a>
          </nav>
          {isReadings ? <Readings route={route} /> : <Writes route={route} />}
        </>
      ) : (
        <Empty title="The audit is for operators">Sign in with the role “operator”.</Empty>
      )}
    </Page>
  );
}

function Writes({ route }: { route: Route }): VNode {
  const filter = filterOf(route.query);
  const audit = useAgent().client.audit.where(filter);
  const isFiltered = Object.values(filter).some(Boolean);
  const { run, cancel, busy, error } = useAction();

  function download(): void {
    void run(async (options) => {
      const url = URL.createObjectURL(await audit.csv(options));
      save(url, "audit.csv");
      URL.revokeObjectURL(url);
    });
  }

  return (
    <>
      <Search route={route} label="Text in the arguments" placeholder="An order's number, say">
        <Filters filter={filter} />
      </Search>
      <div class="row">
        <button type="button" onClick={download}>
          Download CSV
        </button>
        {isFiltered && <a href={hrefOf("audit")}>Clear the search</a>}
      </div>
      {busy && <Underway cancel={cancel}>Exporting…</Underway>}
      <Problem error={error} />
      <Paged
        route={route}
        list={audit}
        label="Writes"
        class="audit"
        row={(row) => <Row key={row.id} row={row} />}
      >
        <Empty title="No writes to show">
          {isFiltered
            ? "None matches. Each filter but the text must match whole."
            : "A row appears here for each call of a tool that changes something."}
        </Empty>
      </Paged>
    </>
  );
}

const READ: Record<Reading["what"], string> = {
  callers: "looked for callers starting with",
  sessions: "listed the conversations of",
  messages: "read a conversation of",
  task: "read a timeline of",
};

function Readings({ route }: { route: Route }): VNode {
  const row = ({ id, at, by, what, actorId, session, taskId }: Reading): VNode => (
    <li key={id} class="reading">
      <span>
        <b>
          <Exact text={by} />
        </b>{" "}
        {actorId ? READ[what] : "listed all callers"}{" "}
        <b>
          <Exact text={actorId} />
        </b>{" "}
        <small>
          <Exact text={session ?? taskId ?? ""} />
        </small>
      </span>
      <Time at={at} />
    </li>
  );
  return (
    <Paged route={route} list={useAgent().client.audit.readings} label="Readings" row={row}>
      <Empty title="No readings to show">
        A row appears here each time that support looks up a caller.
      </Empty>
    </Paged>
  );
}
