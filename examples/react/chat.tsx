import { useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { chatTransport } from "stayline/chat";
import { type Author, StaylineError } from "stayline/client";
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
  const scroller = useRef<HTMLElement>(null);
  const isBusy = status === "submitted" || status === "streaming";
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section ref={scroller} className="scroller" aria-label="Conversation" tabIndex={0}>
        <div className="messages">
          {messages.map(({ id, role, parts, metadata }) => (
            <article key={id} className={role}>
              {role === "assistant" && metadata?.author && <Byline {...metadata.author} />}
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
        </div>
      </section>
      {problem instanceof Error && <p role="alert">{explain(problem)}</p>}
      <Composer
        transport={transport}
        onSend={(text, files) => {
          void chat.sendMessage(text ? { text, files } : { files });
          scroller.current?.scrollTo({ top: 0 });
        }}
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

/** Names the staff or the host, for a message that the model did not write. */
function Byline({ type, name }: Author): ReactNode {
  if (type === "agent") return null;
  return (
    <b>
      <bdi>{name ?? (type === "staff" ? "Staff" : "The shop")}</bdi>
    </b>
  );
}

function explain(error: Error): string {
  const isUnknown = error instanceof StaylineError && error.status === 401;
  return isUnknown
    ? "The shop does not know that token. Sign out, and try another."
    : error.message;
}
