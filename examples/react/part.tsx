import type { UseChatHelpers } from "@ai-sdk/react";
import { getToolName, isToolUIPart, type UIMessage } from "ai";
import type { ReactNode } from "react";
import type { ChatData } from "stayline/chat";
import { isImage } from "stayline/client";

export type Message = UIMessage<unknown, ChatData>;

interface Props {
  part: Message["parts"][number];
  chat: UseChatHelpers<Message>;
}

export function Part({ part, chat }: Props): ReactNode {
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

  const decide = (id: string, approved: boolean): ReactNode => (
    <button type="button" onClick={() => chat.addToolApprovalResponse({ id, approved })}>
      {approved ? "Approve" : "Deny"}
    </button>
  );
  return (
    <fieldset>
      <legend>{getToolName(part)}</legend>
      <code>{JSON.stringify(part.input)}</code>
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
