// One of the caller's own sessions.

import type { VNode } from "preact";
import { useCallback, useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { CallOptions, Decided, Json, Session, SessionItem } from "stayline/client";
import { useAgent } from "../agent.ts";
import { useLoad } from "../hooks.ts";
import { hrefOf } from "../route.ts";
import { useStore } from "../store.ts";
import { Exact } from "../ui/exact.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import { Outcome } from "../ui/verdict.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.ts";
import { Grants } from "./grants.tsx";
import { Heading } from "./heading.tsx";
import { Progress } from "./progress.tsx";
import { PromptCard } from "./prompts.tsx";
import { Thread } from "./thread.tsx";
import { useWriting } from "./writer.tsx";

interface Props {
  name: string;
  toggle: VNode;
  onItem(name: string, item: SessionItem): void;
  onDeleted(): void;
}

/** The caller's last edit. Its card is gone, so the thread says what became of it. */
interface Amended {
  input: Record<string, Json>;
  decided: Decided;
}

export function Room({ name, toggle, onItem, onDeleted }: Props): VNode {
  const { client } = useAgent();
  const conversation = useMemo(() => new Conversation(client.session(name)), [client, name]);
  const { session, history } = conversation;
  const view = useStore(conversation);
  const { messages } = useStore(history);
  const { item, prompts, handoff } = view;
  const following = useLoad<void>(
    (options, show) => conversation.follow(options, show),
    [conversation],
  );
  const writing = useWriting(name, (file, options) => session.upload(file, options));
  const [amended, setAmended] = useState<Amended>();
  const scroller = useRef<HTMLElement>(null);
  const timelineOf = useCallback((id: string) => hrefOf("task", id, { session: name }), [name]);
  const refocus = (): void => writing.field.current?.focus();

  useEffect(() => item && onItem(name, item), [name, item, onItem]);

  async function respond(send: () => Promise<Amended | undefined>): Promise<void> {
    const pressed = document.activeElement;
    setAmended(await send());
    // Do not steal the focus: the user may now be typing a secret in another card.
    if ([pressed, document.body].includes(document.activeElement)) refocus();
  }

  const answer: Session["answer"] = (id, given, options) =>
    respond(() => session.answer(id, given, options).then(() => undefined));

  const amend = (id: string, input: Amended["input"], options: CallOptions): Promise<void> =>
    respond(async () => ({ input, decided: await session.amend(id, input, options) }));

  function deleted(): void {
    writing.write("");
    writing.attachments.clear();
    onDeleted();
  }

  const news = (
    <>
      {amended && (
        <p class="hint">
          You edited the call:{" "}
          <code>
            <Exact text={JSON.stringify(amended.input)} />
          </code>
          . <Outcome decided={amended.decided} isEdit />
        </p>
      )}
      {prompts.map((prompt) => (
        <PromptCard key={prompt.event.id} prompt={prompt} answer={answer} amend={amend} />
      ))}
    </>
  );
  return (
    <div class="room">
      <div>
        <Heading conversation={conversation} toggle={toggle} onDeleted={deleted} />
        <Grants session={session} prompts={prompts} onRevoke={refocus} />
      </div>
      <Thread
        history={history}
        scroller={scroller}
        timelineOf={timelineOf}
        isAsked={prompts.length > 0}
        handedOff={handoff?.taskId}
        news={news}
      >
        {!messages && !following.error && <Loading>Loading messages…</Loading>}
        {messages?.length === 0 && (
          <Empty title="No messages yet">
            Write one below. You can close this page at any time, and the agent goes on.
          </Empty>
        )}
        <Progress view={view} messages={messages ?? []} timelineOf={timelineOf} />
        <Problem error={following.error} retry={following.retry} />
      </Thread>
      <Composer
        conversation={conversation}
        writing={writing}
        onSent={() => {
          setAmended(undefined);
          scroller.current?.scrollTo({ top: 0 });
        }}
      />
    </div>
  );
}
