import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Message, Outcome } from "stayline/client";
import { hrefOf } from "../route.ts";
import { Badge } from "../ui/badge.tsx";
import { Exact } from "../ui/exact.tsx";
import { Files } from "../ui/files.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Time } from "../ui/time.tsx";
import { type Entry, entriesOf } from "./entries.ts";

const ADVICE: Partial<Record<Outcome, string>> = {
  waiting: "This waits on staff or an outside job. The answer will appear here.",
  unknown: "This may have happened. Do not ask again: an operator will find out.",
};

interface Props {
  messages: Message[];
  /** Whether the reader is the one who asked. No one else may open a task's timeline. */
  isOwn: boolean;
  /** A prompt is open, so a call that waits may be waiting on the reader. */
  isAsked?: boolean;
}

export function Transcript({ messages, isOwn, isAsked }: Props): VNode {
  return useMemo(
    () => (
      <>
        {entriesOf(messages).map(({ key, message, call }) =>
          call ? (
            <Call
              key={key}
              call={call}
              isAdvised={isOwn && !(isAsked && call.outcome === "waiting")}
            />
          ) : (
            <Said key={key} message={message} isOwn={isOwn} />
          ),
        )}
      </>
    ),
    [messages, isOwn, isAsked],
  );
}

function Said({ message, isOwn }: { message: Message; isOwn: boolean }): VNode {
  const { role, content, state, taskId, name, outcome, files } = message;
  const time = <Time at={Date.parse(message.timestamp)} />;
  if (role === "user") {
    return (
      <div class="said user">
        <span class="unseen">{isOwn ? "You:" : "The caller:"}</span>
        <Files files={files} />
        {content && <p dir="auto">{content}</p>}
        <small>
          {time} {isOwn && <a href={hrefOf("task", taskId)}>Timeline</a>}
        </small>
      </div>
    );
  }
  if (role === "system") {
    return (
      <>
        <p class="late" title={content}>
          <code>{name}</code> {outcome && <Badge state={outcome} />} {time}
        </p>
        <Files files={files} />
      </>
    );
  }
  return (
    <div class="said assistant">
      <span class="unseen">The agent:</span>
      <Markdown text={content} />
      {state === "interrupted" && <small>Stopped before the end</small>}
    </div>
  );
}

function Call({
  call,
  isAdvised,
}: {
  call: NonNullable<Entry["call"]>;
  isAdvised: boolean;
}): VNode {
  const advice = isAdvised && call.outcome && ADVICE[call.outcome];
  const edited = call.edited && `Edited: ${JSON.stringify(call.edited)}`;
  return (
    <div class="call">
      <details>
        <summary>
          <code>
            <Exact text={call.name} />
          </code>
          <span class="gist">
            <Exact text={(edited ?? call.arguments)?.slice(0, 200).replace(/\s+/g, " ") ?? ""} />
          </span>
          <Badge state={call.outcome ?? "pending"} />
        </summary>
        <dl>
          <dt>{edited ? "The model's arguments" : "Arguments"}</dt>
          <dd>
            <pre>
              <Exact text={call.arguments ?? "They are in an earlier message."} />
            </pre>
          </dd>
          {call.edited && (
            <>
              <dt>Changed by an approver</dt>
              <dd>
                <pre>
                  <Exact text={JSON.stringify(call.edited)} />
                </pre>
              </dd>
            </>
          )}
          <dt>Result</dt>
          <dd>
            <pre>{call.result ?? "None yet."}</pre>
          </dd>
        </dl>
      </details>
      <Files files={call.files} />
      {advice && <p class="hint">{advice}</p>}
      {call.why && (
        <p class="hint">
          <Exact text={call.why} />
        </p>
      )}
    </div>
  );
}
