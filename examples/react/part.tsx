import type { UseChatHelpers } from "@ai-sdk/react";
import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { ReactNode } from "react";
import type { ChatData } from "stayline/chat";
import { isImage } from "stayline/client";
import { Preview } from "./preview.tsx";

export type Message = UIMessage<unknown, ChatData>;

interface Props {
  part: Message["parts"][number];
  /** All the parts of its message. */
  parts: Message["parts"];
  chat: UseChatHelpers<Message>;
}

export function Part({ part, parts, chat }: Props): ReactNode {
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
    return <p role="status">Waiting for {part.data.role ?? "the result"}…</p>;
  }
  if (!isToolUIPart(part)) return null;

  const approval = parts
    .filter((it) => it.type === "data-approval")
    .find(({ data }) => data.toolCallId === part.toolCallId)?.data;
  const input = <code>{JSON.stringify(part.input)}</code>;
  async function answer(id: string, approved: boolean): Promise<void> {
    const all = chat.messages.flatMap((message) => message.parts);
    const isInLastStep = all.indexOf(part) > all.findLastIndex(({ type }) => type === "step-start");
    await chat.addToolApprovalResponse({ id, approved });
    // The SDK sends only the last step's answers, and an edit by staff reopens an earlier one.
    if (!isInLastStep) await chat.sendMessage();
  }
  const decide = (id: string, approved: boolean): ReactNode => (
    <button type="button" onClick={() => answer(id, approved)}>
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
