import type { VNode } from "preact";
import { useCallback, useId, useRef, useState } from "preact/hooks";
import type { Decision, InboxItem } from "stayline/client";
import { hasCode, hasStatus, isTransient, useAgent } from "../agent.ts";
import { Transcript } from "../chat/transcript.tsx";
import { sentence } from "../format.ts";
import { useAction, useLoad } from "../hooks.ts";
import { Badge } from "../ui/badge.tsx";
import { Deciding } from "../ui/deciding.tsx";
import { type Edit, EditButton, Editor, useEdit } from "../ui/edit.tsx";
import { Exact } from "../ui/exact.tsx";
import { Files, type Relink, RelinkContext } from "../ui/files.tsx";
import { Fact } from "../ui/page.tsx";
import { single } from "../ui/single.ts";
import { Loading, Problem, Underway } from "../ui/states.tsx";
import { Terms } from "../ui/terms.tsx";
import { Time, TimeLeft } from "../ui/time.tsx";
import { isAsChosen, Outcome } from "../ui/verdict.tsx";
import { OverQuota, Steps } from "./steps.tsx";

/** Only an item whose arguments have one is read for its files. */
const FILE_ID = /file_[0-9a-f]{32}/;

interface Choice {
  label: string;
  decision: Decision;
  /** Shown while the decision is being sent. */
  doing: string;
  isDisabled?: boolean;
}

function choicesFor({ kind, preparedHash }: InboxItem, edit: Edit): [Choice, Choice] {
  if (kind === "approval") {
    return [
      {
        label: edit.isOpen ? "Approve as edited" : "Approve",
        decision: { preparedHash, approved: true, input: edit.input },
        doing: "Approving…",
        isDisabled: !edit.isValid,
      },
      { label: "Deny", decision: { preparedHash, approved: false }, doing: "Denying…" },
    ];
  }
  return [
    { label: "It happened", decision: { outcome: "confirmed" }, doing: "Settling…" },
    { label: "It did not happen", decision: { outcome: "absent" }, doing: "Settling…" },
  ];
}

/** Lists the possible reasons, since the agent does not say how an item closed. */
function whyGone({ kind }: InboxItem, mayBeMine: boolean): string {
  if (mayBeMine) return "This is closed, perhaps by your earlier try, which got no answer.";
  if (kind === "unknown") return "Someone else settled this first, or the tool found out itself.";
  return "Someone else decided this first, or it expired or was withdrawn.";
}

interface Props {
  item: InboxItem;
  /** The inbox no longer lists it. */
  isGone: boolean;
  dismiss(id: string): void;
}

export function Item({ item, isGone, dismiss }: Props): VNode {
  const { client } = useAgent();
  const { run, cancel, clearError, busy, error } = useAction();
  const [doing, setDoing] = useState("");
  const [reason, setReason] = useState("");
  const [ending, setEnding] = useState<{ text: VNode | string; isAsChosen: boolean }>();
  const edit = useEdit(item);
  const card = useRef<HTMLElement>(null);
  const heading = useId();
  const isApproval = item.kind === "approval";
  const question = isApproval ? `Allow ${item.toolName}?` : `Did ${item.toolName} happen?`;
  const title = item.preview?.title ?? item.summary ?? question;

  const relink = useCallback<Relink>(
    async (_, options) => {
      const detail = await client.inbox.get(item.id, options);
      return [detail, ...detail.messages];
    },
    [client, item.id],
  );

  const mayBeMine = useRef(false);
  const lost = () => ({ text: whyGone(item, mayBeMine.current), isAsChosen: false });
  const closed = ending ?? (isGone && !busy ? lost() : undefined);

  /** Moves the focus to the card first, since `act` covers or removes the focused button. */
  const keepingFocus = (act: () => void) => (): void => {
    card.current?.focus({ preventScroll: true });
    act();
  };

  function decide({ decision, doing }: Choice): void {
    void run(async (options) => {
      setDoing(doing);
      try {
        const decided = await client.inbox.decide(item.id, { ...decision, reason }, options);
        const isEdit = Boolean(decision.input);
        const text = <Outcome decided={decided} isEdit={isEdit} found={decision.outcome} />;
        setEnding({ text, isAsChosen: isAsChosen(decided) });
      } catch (error) {
        if (hasCode(error, "conflict") || hasStatus(error, 404)) return setEnding(lost());
        mayBeMine.current ||= options.signal.aborted || isTransient(error);
        throw error;
      }
    });
  }

  return (
    <article ref={card} class="card item" tabIndex={-1} aria-labelledby={heading}>
      <header>
        <h2 id={heading}>
          <Exact text={title} />
        </h2>
        <span class="item-state" inert={Boolean(closed)}>
          {item.expiresAt ? <TimeLeft until={item.expiresAt} /> : <Badge state="unknown" />}
        </span>
      </header>
      {!isApproval && (
        <p>
          This was sent, and no answer came. Look for its idempotency key at the service, then say
          what you found.
        </p>
      )}
      {item.summary && item.summary !== title && (
        <p>
          <Exact text={item.summary} />
        </p>
      )}
      {item.overQuota?.map((excess) => (
        <OverQuota key={`${excess.quota.windowMs} ${excess.quota.key}`} {...excess} />
      ))}
      <Terms {...item} />
      <dl class="facts">
        <Fact name="Asked by">
          <Exact text={item.requestedBy} />
        </Fact>
        <Fact name="Tool">
          <code>{item.toolName}</code>
        </Fact>
        <Fact name="Waiting since">
          <Time at={item.createdAt} />
        </Fact>
        <Fact name="Idempotency key">
          {item.idempotencyKey && <code class="whole">{item.idempotencyKey}</code>}
        </Fact>
      </dl>
      <RelinkContext.Provider value={relink}>
        {FILE_ID.test(JSON.stringify(item.toolArgs)) && <Named id={item.id} />}
        <Background id={item.id} />
      </RelinkContext.Provider>
      <Editor edit={edit} isLocked={Boolean(closed || busy)} onEdit={clearError} />
      {(item.progress || item.escalatedTo) && (
        <div inert={Boolean(closed)}>
          <Steps {...item} />
        </div>
      )}
      <div class="decision">
        <div class="controls" inert={Boolean(closed || busy || error)}>
          <label>
            {isApproval ? "Reason (the caller is told it, if you deny)" : "Reason (for the audit)"}
            <input value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
          </label>
          {choicesFor(item, edit).map((choice, index) => (
            <Deciding
              key={choice.label}
              disabled={choice.isDisabled}
              class={isApproval && index === 0 ? "primary" : undefined}
              decide={keepingFocus(() => decide(choice))}
            >
              {choice.label}
            </Deciding>
          ))}
          <EditButton edit={edit} />
        </div>
        {error && !closed && (
          <p role="alert" class="notice bad">
            <button type="button" onClick={single(keepingFocus(clearError))}>
              Back
            </button>
            <span>
              <Exact text={sentence(error.message)} />
            </span>
          </p>
        )}
        <div role="status">
          {busy && !closed && <Underway cancel={keepingFocus(cancel)}>{doing}</Underway>}
          {closed && (
            <p class={`notice ${closed.isAsChosen ? "good" : "warn"}`}>
              <button type="button" onClick={single(() => dismiss(item.id))}>
                Dismiss
              </button>
              <span>{closed.text}</span>
            </p>
          )}
        </div>
      </div>
    </article>
  );
}

/** The files that the arguments name, which are part of what is decided. */
function Named({ id }: { id: string }): VNode | null {
  const { client } = useAgent();
  const { value, error, retry } = useLoad((options) => client.inbox.get(id, options), [id]);
  if (hasStatus(error, 404)) return null;
  if (error) return <Problem error={error} retry={retry} />;
  return value ? <Files files={value.files} /> : <Loading>Loading files…</Loading>;
}

/** The task's messages, which are read only for someone who asks. */
function Background({ id }: { id: string }): VNode {
  const [isWanted, setWanted] = useState(false);
  return (
    <details class="background" onToggle={() => setWanted(true)}>
      <summary>What was said</summary>
      {isWanted && <Messages id={id} />}
    </details>
  );
}

function Messages({ id }: { id: string }): VNode {
  const { client } = useAgent();
  const { value, error, retry } = useLoad((options) => client.inbox.get(id, options), [id]);
  if (hasStatus(error, 404)) return <p class="hint">Messages are shown only while this is open.</p>;
  if (error) return <Problem error={error} retry={retry} />;
  if (!value) return <Loading>Loading messages…</Loading>;
  if (value.messages.length === 0) return <p class="hint">This request has no messages.</p>;
  return (
    <div class="messages">
      <Transcript messages={value.messages} isOwn={false} />
    </div>
  );
}
