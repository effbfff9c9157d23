import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Author, Message } from "stayline/client";
import { Badge } from "../ui/badge.tsx";
import { Exact } from "../ui/exact.tsx";
import { Files } from "../ui/files.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Time } from "../ui/time.tsx";
import { Call } from "./call.tsx";
import { entriesOf, resultOf, stateOf } from "./entries.ts";

/** Who reads a transcript, and what they can do with it. */
export interface Audience {
  /** Whose conversation it is, unless it is the reader's own. */
  owner?: string;
  /** The address of a task's timeline, for a reader who may open it. */
  timelineOf?(taskId: string): string;
  /** A prompt is open, so a call that waits may be waiting on the reader. */
  isAsked?: boolean;
  /** The task of the open handoff, which the page explains elsewhere. */
  handedOff?: string;
}

const UNNAMED: Record<Author["type"], string> = {
  user: "The caller",
  agent: "The agent",
  staff: "Staff",
  host: "Automatic message",
};

export const nameOf = ({ name, type }: Author): string => name || UNNAMED[type];

export function Transcript(props: Audience & { messages: Message[] }): VNode {
  const { messages, owner, timelineOf, isAsked, handedOff } = props;
  return useMemo(
    () => (
      <>
        {entriesOf(messages).map(({ key, message, call }) => {
          if (!call) return <Said key={key} message={message} {...{ owner, timelineOf }} />;
          const { taskId } = message;
          const isExplained = call.outcome === "waiting" && (isAsked || taskId === handedOff);
          return <Call key={key} call={call} taskId={taskId} isAdvised={!owner && !isExplained} />;
        })}
      </>
    ),
    [messages, owner, timelineOf, isAsked, handedOff],
  );
}

function Said({ message, owner, timelineOf }: Audience & { message: Message }): VNode {
  const { role, content, state, taskId, name, outcome, files, author } = message;
  const time = <Time at={Date.parse(message.timestamp)} />;
  if (role === "system") {
    return (
      <>
        <p class="late" title={content}>
          <code>{name}</code> {outcome && <Badge state={stateOf(outcome, resultOf(message))} />}{" "}
          {time}
        </p>
        <Files files={files} />
      </>
    );
  }
  if (role === "user") {
    return (
      <div class="said user">
        <span class="unseen">{owner ? "The caller:" : "You:"}</span>
        <Files files={files} />
        {content && <p dir="auto">{content}</p>}
        <small>
          {owner && <Exact text={`${owner} · `} />}
          {time} {timelineOf && <a href={timelineOf(taskId)}>Timeline</a>}
        </small>
      </div>
    );
  }
  if (author && author.type !== "agent") {
    return (
      <div class="said person">
        <small>
          <b>
            <Exact text={nameOf(author)} />
          </b>
          {owner && author.id && <Exact text={` (${author.id})`} />} · {time}
        </small>
        <Files files={files} />
        {content && <p dir="auto">{content}</p>}
      </div>
    );
  }
  return (
    <div class="said assistant">
      <span class="unseen">The agent:</span>
      <Markdown text={content} />
      <Files files={files} />
      {state === "interrupted" && <small>Stopped before the end</small>}
    </div>
  );
}
