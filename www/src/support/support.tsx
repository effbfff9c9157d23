// Finding a caller and reading their conversations. Each request is in the audit, so this screen
// reads only what its address names, and never again by itself.

import type { VNode } from "preact";
import { useAgent } from "../agent.ts";
import { SessionLine } from "../chat/sessions.tsx";
import { hrefOf, type Route } from "../route.ts";
import { Exact } from "../ui/exact.tsx";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { Search } from "../ui/search.tsx";
import { Empty } from "../ui/states.tsx";
import { Reading } from "./reading.tsx";

export function Support({ route }: { route: Route }): VNode {
  const { me } = useAgent();
  const { id, query } = route;
  if (me.isSupport && id && query.session) {
    const key = JSON.stringify([id, query.session]);
    return <Reading key={key} owner={id} session={query.session} task={query.task} />;
  }
  return (
    <Page title="Support" about="Read a caller's conversations. Each reading is in the audit.">
      {!me.isSupport ? (
        <Empty title="This is for support">Sign in with one of the agent's support roles.</Empty>
      ) : id ? (
        <Conversations key={id} route={route} />
      ) : (
        <Callers route={route} />
      )}
    </Page>
  );
}

function Callers({ route }: { route: Route }): VNode {
  const { callers } = useAgent().client;
  const row = ({ actorId }: { actorId: string }): VNode => (
    <li key={actorId}>
      <a href={hrefOf("support", actorId)}>
        <Exact text={actorId} />
      </a>
    </li>
  );
  return (
    <>
      <Search
        route={route}
        label="Caller"
        placeholder="The start of an id"
        always={{ find: "1" }}
      />
      {route.query.find && (
        <Paged
          route={route}
          list={callers.find(route.query.search)}
          label="Callers"
          class="picks"
          row={row}
        >
          <Empty title="No such caller">The id must begin with exactly what you type.</Empty>
        </Paged>
      )}
    </>
  );
}

function Conversations({ route }: { route: Route }): VNode {
  const { callers } = useAgent().client;
  return (
    <>
      <h2>
        Conversations of <Exact text={route.id} />
      </h2>
      <Paged
        route={route}
        list={callers.sessions(route.id)}
        label="Conversations"
        class="picks"
        row={(item) => (
          <li key={item.name}>
            <a href={hrefOf("support", route.id, { session: item.name })}>
              <SessionLine item={item} asks="Waits on the caller" />
            </a>
          </li>
        )}
      >
        <Empty title="No conversations">This caller has none, or has deleted them.</Empty>
      </Paged>
    </>
  );
}
