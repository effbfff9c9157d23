// A conversation that is with staff: claiming it, writing in it and giving it back.

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Options, useAgent } from "../agent.ts";
import { Thread } from "../chat/thread.tsx";
import { useWriting, Writer } from "../chat/writer.tsx";
import { useAction, useDraft } from "../hooks.ts";
import { Deciding } from "../ui/deciding.tsx";
import { Exact } from "../ui/exact.tsx";
import { Problem, Underway } from "../ui/states.tsx";
import { Closing, type Ending, type Pane } from "./closing.tsx";

const RELEASED: Ending = { text: "The conversation is back with the agent.", tone: "good" };
const LOST: Ending = {
  text: "Someone else has claimed this conversation, or it is back with the agent.",
  tone: "warn",
};

export function Handoff(pane: Pane): VNode {
  const { item, history, isGone, ending, goOn } = pane;
  const scroller = useRef<HTMLElement>(null);
  const closed = ending ?? (isGone ? LOST : undefined);
  return (
    <div class="talk">
      <Thread
        history={history}
        scroller={scroller}
        owner={item.requestedBy}
        isClosed={Boolean(closed)}
      />
      <div role="status">{closed && <Closing ending={closed} goOn={goOn} />}</div>
      {!closed &&
        (item.claimedBy ? (
          <Reply {...pane} onSent={() => scroller.current?.scrollTo({ top: 0 })} />
        ) : (
          <Claim {...pane} />
        ))}
    </div>
  );
}

function Claim({ item, reread }: Pane): VNode {
  const { client } = useAgent();
  const [name, setName] = useDraft("name");
  const { run, cancel, busy, error } = useAction();

  function submit(event: Event): void {
    event.preventDefault();
    const claim = (options: Options) =>
      client.inbox.claim(item.id, { ...options, name: name.trim() || undefined });
    void run(claim).then(reread);
  }

  return (
    <div class="composer">
      {busy && <Underway cancel={cancel}>Claiming…</Underway>}
      <Problem error={error} />
      <form class="controls" onSubmit={submit}>
        <label>
          Your name, as the caller will see it
          <input
            placeholder="Staff"
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <Deciding class="primary">Claim</Deciding>
      </form>
    </div>
  );
}

function Reply({ item, end, reread, onSent }: Pane & { onSent(): void }): VNode {
  const { inbox } = useAgent().client;
  const writing = useWriting(item.id, (file, options) => inbox.upload(item.id, file, options));
  const { text, write, attachments, field } = writing;
  const releasing = useAction();

  // The button that claimed it has just gone.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) field.current?.focus();
  }, [field]);

  async function send(options: Options): Promise<void> {
    const { signal } = options;
    await attachments.send((files) => inbox.say(item.id, text, { ...options, files }), signal);
    write("");
    onSent();
    reread();
  }

  function release(): void {
    const isUnsent = text.trim() || attachments.view().items.length > 0;
    if (isUnsent && !confirm("Give it back without sending your message?")) return;
    void releasing.run(async (options) => {
      await inbox.release(item.id, options);
      write("");
      attachments.clear();
      end(RELEASED);
    });
  }

  const notices = (
    <>
      <p class="notice">
        <span>
          You have this conversation with <Exact text={item.requestedBy} />.
        </span>
        <Deciding decide={release}>Give back to the agent</Deciding>
      </p>
      <Problem error={releasing.error} />
    </>
  );
  return <Writer writing={writing} placeholder="Reply" send={send} notices={notices} />;
}
