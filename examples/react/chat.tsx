import { useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { chatTransport } from "stayline/chat";
import { Composer } from "./composer.tsx";
import { type Message, Part } from "./part.tsx";

export function Chat({ id, token }: { id: string; token: string }): ReactNode {
  const transport = useMemo(() => chatTransport({ url: "/", token, id }), [id, token]);
  const chat = useChat<Message>({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const { messages, status, error, setMessages, resumeStream } = chat;

  const [failure, onError] = useState<unknown>();
  useEffect(
    () => transport.follow({ setMessages, resumeStream }, { onError }),
    [transport, setMessages, resumeStream],
  );

  const [refusal, onRefusal] = useState<unknown>();
  const problem = error ?? refusal ?? (messages.length === 0 ? failure : undefined);
  const isBusy = status === "submitted" || status === "streaming";
  return (
    <>
      <h1>The shop</h1>
      {messages.map(({ id, role, parts }) => (
        <article key={id} className={role}>
          {parts.map((part, index) => (
            <Part
              // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids
              key={index}
              part={part}
              parts={parts}
              onAnswer={chat.addToolApprovalResponse}
              onReanswer={(it) => transport.answer(it).then(onRefusal, onRefusal)}
            />
          ))}
        </article>
      ))}
      {problem instanceof Error && <p role="alert">{problem.message}</p>}
      <Composer
        transport={transport}
        onSend={(text, files) => void chat.sendMessage(text ? { text, files } : { files })}
      >
        <button
          type="button"
          disabled={messages.length === 0}
          onClick={() => (isBusy ? transport.stop() : chat.regenerate())}
        >
          {isBusy ? "Stop" : "Regenerate"}
        </button>
      </Composer>
    </>
  );
}
