// Another caller's conversation, or the timeline of one of its tasks.

import type { VNode } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import type { Message, TaskEvent } from "stayline/client";
import { useAgent } from "../agent.ts";
import { History } from "../chat/history.ts";
import { Thread } from "../chat/thread.tsx";
import { useLoad } from "../hooks.ts";
import { hrefOf } from "../route.ts";
import { useStore } from "../store.ts";
import { Waterfall } from "../task/waterfall.tsx";
import { Exact } from "../ui/exact.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";

interface Props {
  owner: string;
  session: string;
  task?: string;
}

export function Reading({ owner, session, task }: Props): VNode {
  const { callers } = useAgent().client;
  const history = useMemo(
    () => new History((options) => callers.messages(owner, session, options)),
    [callers, owner, session],
  );
  const { messages } = useStore(history);
  const { error, retry } = useLoad((options) => history.catchUp(options), []);
  const timelineOf = useCallback(
    (task?: string) => hrefOf("support", owner, { session, task }),
    [owner, session],
  );
  return (
    <div class="room whole-screen">
      <header class="bar">
        <a href={task ? timelineOf() : hrefOf("support", owner)}>Back</a>
        <h1 class="gist">
          {task ? "A timeline of " : "A conversation of "}
          <Exact text={owner} />
        </h1>
        {!task && (
          <button type="button" class="quiet" onClick={retry}>
            Refresh
          </button>
        )}
      </header>
      {task ? (
        <Timeline key={task} owner={owner} id={task} messages={messages} />
      ) : (
        <Thread history={history} owner={owner} timelineOf={timelineOf}>
          {!messages && !error && <Loading>Loading messages…</Loading>}
          {messages?.length === 0 && <Empty title="No messages">It may have been deleted.</Empty>}
          <Problem error={error} retry={retry} />
        </Thread>
      )}
    </div>
  );
}

function Timeline(props: { owner: string; id: string; messages?: Message[] }): VNode {
  const { owner, id, messages } = props;
  const { callers } = useAgent().client;
  const { value, error, retry } = useLoad(async (options) => {
    const { createdAt } = await callers.task(owner, id, options);
    const events: TaskEvent[] = [];
    for await (const event of callers.events(owner, id, options)) events.push(event);
    return { createdAt, events };
  }, []);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section class="backdrop" aria-label="Task" tabIndex={0}>
      <div class="page">
        <Problem error={error} retry={retry} />
        {!value && !error && <Loading>Loading the timeline…</Loading>}
        {value && <Waterfall {...value} messages={messages} />}
      </div>
    </section>
  );
}
