import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { CallOptions, ContextState, Decided, Json, Message, Session } from "stayline/client";
import { useAgent } from "../agent.ts";
import { sentence } from "../format.ts";
import { useAction, useLoad } from "../hooks.ts";
import { recall, remember } from "../memory.ts";
import { hrefOf } from "../route.ts";
import { useStore } from "../store.ts";
import { Exact } from "../ui/exact.tsx";
import { RelinkContext } from "../ui/files.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Empty, Loading, Problem } from "../ui/states.tsx";
import { Outcome } from "../ui/verdict.tsx";
import { Composer } from "./composer.tsx";
import { Conversation, type View } from "./conversation.ts";
import { isStored } from "./entries.ts";
import { PromptCard } from "./prompts.tsx";
import { Sessions } from "./sessions.tsx";
import { Transcript } from "./transcript.tsx";

export function Chat({ id }: { id: string }): VNode {
  const name = id || recall("session") || "default";
  const [hasReply, setHasReply] = useState(false);
  // On a narrow screen the list of sessions folds away.
  const [isListing, setListing] = useState(false);
  useEffect(() => {
    remember("session", name);
    setListing(false);
  }, [name]);
  const toggle = (
    <button
      type="button"
      class="narrow"
      aria-controls="sessions"
      aria-expanded={isListing}
      onClick={() => setListing(!isListing)}
    >
      Sessions
    </button>
  );
  return (
    <div class={isListing ? "chat listing" : "chat"}>
      <Sessions current={name} hasReply={hasReply} />
      <Room key={name} name={name} toggle={toggle} onHasReply={setHasReply} />
    </div>
  );
}

interface RoomProps {
  name: string;
  toggle: VNode;
  onHasReply(hasReply: boolean): void;
}

/** The caller's last edit. Its card is gone, so the thread says what became of it. */
interface Amended {
  input: Record<string, Json>;
  decided: Decided;
}

function Room({ name, toggle, onHasReply }: RoomProps): VNode {
  const { client } = useAgent();
  const conversation = useMemo(() => new Conversation(client.session(name)), [client, name]);
  const relink = useMemo(() => conversation.readAround.bind(conversation), [conversation]);
  const view = useStore(conversation);
  const { messages, prompts, context } = view;
  const following = useLoad<void>(
    (options, show) => conversation.follow(options, show),
    [conversation],
  );
  const [deleting, paging] = [useAction(), useAction()];
  const [amended, setAmended] = useState<Amended>();
  const field = useRef<HTMLTextAreaElement>(null);
  const scroller = useRef<HTMLDivElement>(null);

  const hasReply = Boolean(messages?.[1]);
  useEffect(() => onHasReply(hasReply), [hasReply, onHasReply]);

  function remove(): void {
    if (!confirm("Delete this session? Its messages are erased, and its tasks canceled.")) return;
    field.current?.focus();
    setAmended(undefined);
    void deleting.run(async (options) => {
      await conversation.session.delete(options);
      await conversation.refresh();
    });
  }

  async function respond(send: () => Promise<Amended | undefined>): Promise<void> {
    const pressed = document.activeElement;
    setAmended(await send());
    // Do not steal the focus: the user may now be typing a secret in another card.
    if ([pressed, document.body].includes(document.activeElement)) field.current?.focus();
    await conversation.refresh();
  }

  const answer: Session["answer"] = (id, given, options) =>
    respond(() => conversation.session.answer(id, given, options).then(() => undefined));

  const amend = (id: string, input: Amended["input"], options: CallOptions): Promise<void> =>
    respond(async () => ({ input, decided: await conversation.session.amend(id, input, options) }));

  return (
    <div class="room">
      <header>
        {toggle}
        <h1 class="gist">
          <Exact text={name} />
        </h1>
        {context && <Meter context={context} />}
        <button type="button" class="quiet" disabled={!messages?.length} onClick={remove}>
          Delete
        </button>
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="scroller" ref={scroller} tabIndex={0}>
        <div class="thread">
          {!messages && !following.error && <Loading>Loading messages…</Loading>}
          {messages?.length === 0 && (
            <Empty title="No messages yet">
              Write one below. You can close this page at any time, and the agent goes on.
            </Empty>
          )}
          {view.hasOlder && (
            <button
              type="button"
              class="older"
              aria-busy={paging.busy}
              onClick={() => paging.run((options) => conversation.showOlder(options))}
            >
              Show earlier messages
            </button>
          )}
          {messages && (
            <div role="log" aria-label="Messages" class="messages">
              <RelinkContext.Provider value={relink}>
                <Transcript messages={messages} isOwn isAsked={prompts.length > 0} />
              </RelinkContext.Provider>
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
            </div>
          )}
          <Progress {...view} />
          <Problem error={following.error} retry={following.retry} />
          <Problem error={deleting.error ?? paging.error} />
        </div>
      </div>
      <Composer
        conversation={conversation}
        field={field}
        onSent={() => {
          setAmended(undefined);
          scroller.current?.scrollTo({ top: 0 });
        }}
      />
    </div>
  );
}

/** What follows the last stored message. */
function Progress(view: View): VNode | null {
  const { messages = [], draft, running } = view;
  if (draft && !isStored(draft, messages)) {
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
  const failure = view.failure ?? last?.error;
  if (running || !last || !(failure || (view.resting && last.role !== "assistant"))) return null;
  return <Unanswered key={last.id} last={last} failure={failure} />;
}

function Unanswered({ last, failure }: { last: Message; failure?: string }): VNode | null {
  const { client } = useAgent();
  // A late outcome may need no reply, so ask its task whether it failed.
  const { value: needsReply } = useLoad(
    async (options) =>
      last.role !== "system" ||
      ["failed", "stopped"].includes((await client.tasks.get(last.taskId, options)).state),
    [],
  );
  if (!failure && !needsReply) return null;
  // Nothing is broken, and another message would be stopped too.
  if (failure?.startsWith("the usage limit has been reached")) {
    return (
      <p role="alert" class="notice warn">
        <span>{sentence(failure)} Your messages are kept, and approvals still work.</span>
      </p>
    );
  }
  return (
    <p role="alert" class={failure ? "notice bad" : "notice"}>
      <span>
        {sentence(failure ?? "this message got no answer")} Send another, or{" "}
        <a href={hrefOf("task", last.taskId)}>see what happened</a>.
      </span>
    </p>
  );
}

function Meter({ context }: { context: ContextState }): VNode {
  const { usedTokens, maxTokens, usedPercentage } = context;
  const tokens = `${usedTokens.toLocaleString()} of ${maxTokens.toLocaleString()} tokens`;
  return (
    <span class="meter" title={tokens}>
      <meter aria-label="Context" aria-valuetext={tokens} value={usedTokens} max={maxTokens} />
      {Math.ceil(usedPercentage)}%<span class="wide"> of context</span>
    </span>
  );
}
