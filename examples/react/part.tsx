import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { ReactNode } from "react";
import type { ChatData } from "stayline/chat";
import { type Author, isImage } from "stayline/client";
import { Preview } from "./preview.tsx";

export type Message = UIMessage<{ author?: Author }, ChatData>;

type Answer = (response: { id: string; approved: boolean }) => void;

interface Props {
  part: Message["parts"][number];
  /** All the parts of its message. */
  parts: Message["parts"];
  onAnswer: Answer;
  onReanswer: Answer;
}

export function Part({ part, parts, onAnswer, onReanswer }: Props): ReactNode {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "file") {
    const { url, mediaType, filename = "file" } = part;
    return (
      <a href={url} download={filename}>
        {isImage(mediaType) ? <img src={url} alt={filename} draggable={false} /> : filename}
      </a>
    );
  }
  if (part.type === "data-waiting" && part.data.state === "waiting") {
    if (part.data.handoff) return <p role="status">This conversation is with our staff.</p>;
    const isAsked = parts.some((it) => isToolUIPart(it) && it.state === "approval-requested");
    return !isAsked && <p role="status">Waiting for {part.data.role ?? "the result"}…</p>;
  }
  if (!isToolUIPart(part)) return null;

  const approval = parts
    .filter((it) => it.type === "data-approval")
    .find(({ data }) => data.toolCallId === part.toolCallId)?.data;
  const input = <code>{JSON.stringify(part.input)}</code>;
  // An edit by staff reopens the approval of a call that already waits.
  const isReopened = parts.some(
    (it) => it.type === "data-waiting" && it.data.toolCallId === part.toolCallId,
  );
  const answer = isReopened ? onReanswer : onAnswer;
  const decide = (id: string, approved: boolean): ReactNode => (
    <button type="button" onClick={() => answer({ id, approved })}>
      {approved ? "Approve" : "Deny"}
    </button>
  );
  return (
    <fieldset>
      <legend>{approval?.preview?.title ?? getToolName(part)}</legend>
      {approval?.preview ? <Preview {...approval}>{input}</Preview> : input}
      <p>
        {part.state === "approval-requested" && (
          <>
            {decide(part.approval.id, true)} {decide(part.approval.id, false)}
          </>
        )}
        {part.state === "output-available" && "Done"}
        {part.state === "output-denied" && "Denied"}
        {part.state === "output-error" && part.errorText}
      </p>
    </fieldset>
  );
}
