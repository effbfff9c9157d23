// What follows the last stored message: a reply on its way, or why none came.

import type { VNode } from "preact";
import type { Message } from "stayline/client";
import { useAgent } from "../agent.ts";
import { sentence } from "../format.ts";
import { useLoad } from "../hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import type { View } from "./conversation.ts";
import { isStored } from "./entries.ts";

interface Props {
  view: View;
  messages: Message[];
  timelineOf(taskId: string): string;
}

export function Progress({ view, messages, timelineOf }: Props): VNode | null {
  const { draft, running } = view;
  if (draft && !isStored(draft, messages, view.heard)) {
    return (
      <div class="said assistant draft">
        <Markdown text={draft} />
      </div>
    );
  }
  if (running && view.prompts.length === 0) {
    return <p class="hint busy">{view.thinking ? "Thinking…" : "Working…"}</p>;
  }
  const last = messages.at(-1);
  if (running || !last) return null;
  const [failure, timeline] = [view.failure ?? last.error, timelineOf(last.taskId)];
  if (failure) return <Failed failure={failure} timeline={timeline} />;
  if (last.role !== "user" || view.handoff) return null;
  return <Unanswered key={last.id} last={last} timeline={timeline} />;
}

function Failed({ failure, timeline }: { failure: string; timeline: string }): VNode {
  // Nothing is broken, and another message would be stopped too.
  if (failure.startsWith("the usage limit has been reached")) {
    return (
      <p role="alert" class="notice warn">
        <span>{sentence(failure)} Your messages are kept, and approvals still work.</span>
      </p>
    );
  }
  return (
    <p role="alert" class="notice bad">
      <span>
        {sentence(failure)} Send another, or <a href={timeline}>see what happened</a>.
      </span>
    </p>
  );
}

/** Its turn may only just have begun, or it may have needed no answer, so its task is asked. */
function Unanswered({ last, timeline }: { last: Message; timeline: string }): VNode | null {
  const { client } = useAgent();
  const { value } = useLoad((options) => client.tasks.get(last.taskId, options), [last]);
  if (value?.state !== "canceled") return null;
  return (
    <p role="alert" class="notice">
      <span>
        This was stopped before it got an answer. Send another, or{" "}
        <a href={timeline}>see what happened</a>.
      </span>
    </p>
  );
}
