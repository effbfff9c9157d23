// Deciding an approval or an unknown outcome, beside its conversation.

import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Decided, FileLink, InboxItem, Decision as Ruling } from "stayline/client";
import { hasCode, hasStatus, isTransient, type Options, orAbsent, useAgent } from "../agent.ts";
import type { History } from "../chat/history.ts";
import { Thread } from "../chat/thread.tsx";
import { explain } from "../failures.ts";
import { useAction, useDraft } from "../hooks.ts";
import { Deciding } from "../ui/deciding.tsx";
import { type Edit, EditButton, Editor, useEdit } from "../ui/edit.tsx";
import { Exact } from "../ui/exact.tsx";
import { single } from "../ui/single.ts";
import { Underway } from "../ui/states.tsx";
import { Outcome, toneOf } from "../ui/verdict.tsx";
import { Closing, type Ending, type Pane } from "./closing.tsx";
import { Request } from "./request.tsx";
import { Steps } from "./steps.tsx";

/** The verdicts that leave it open what became of the call. */
const UNFINISHED: Decided["status"][] = ["dispatched", "checking", "rejected"];

interface Choice {
  label: string;
  decision: Ruling;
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

const lastSaid = ({ value }: History) => value.messages?.findLast(({ role }) => role === "user");

export function Decision(props: Pane & { files?: FileLink[] }): VNode {
  const { item, history, files, isGone, ending, end, goOn } = props;
  const { client } = useAgent();
  const { run, cancel, clearError, busy, error } = useAction();
  const [doing, setDoing] = useState("");
  // By action, so that it is still there when new terms ask again.
  const [reason, setReason] = useDraft(`reason ${item.actionId}`);
  const edit = useEdit(item);
  const body = useRef<HTMLDivElement>(null);
  const isApproval = item.kind === "approval";

  const [heard, mayBeMine] = [useRef(lastSaid(history)?.id), useRef(false)];
  const lost = (): Ending => ({ text: whyGone(item, mayBeMine.current), tone: "warn" });
  const closed = ending ?? (isGone && !busy ? lost() : undefined);

  /** Moves the focus to the item first, since `act` covers or removes the focused button. */
  const keepingFocus = (act: () => void) => (): void => {
    body.current?.closest("article")?.focus({ preventScroll: true });
    act();
  };

  /** Stops a decision once if the caller has written since the item was opened. */
  async function hearOut(options: Options): Promise<void> {
    // An item that has closed is still tried, since the answer may say who was first.
    await orAbsent(history.catchUp(options));
    const said = lastSaid(history);
    if (said?.id === heard.current) return;
    heard.current = said?.id;
    const words = said?.content.slice(0, 100) || "a file";
    throw new Error(`Nothing was decided, since the caller has written again: “${words}”`);
  }

  async function send(ruling: Ruling, options: Options): Promise<Decided | undefined> {
    try {
      return await client.inbox.decide(item.id, { ...ruling, reason }, options);
    } catch (error) {
      if (hasCode(error, "conflict") || hasStatus(error, 404)) return undefined;
      mayBeMine.current ||= options.signal.aborted || isTransient(error);
      throw error;
    }
  }

  function decide({ decision, doing }: Choice): void {
    void run(async (options) => {
      setDoing(doing);
      await hearOut(options);
      const decided = await send(decision, options);
      if (!decided) return end(lost());
      if (decided.status !== "void") setReason("");
      const tell = (told: Decided): void => {
        const [isEdit, tone] = [Boolean(decision.input), toneOf(told)];
        const text = <Outcome decided={told} isEdit={isEdit} found={decision.outcome} />;
        end({ text, tone, isAmiss: tone === "bad" || tone === "warn" });
      };
      tell(decided);
      if (UNFINISHED.includes(decided.status)) {
        tell({ ...decided, ...(await client.inbox.outcome(item.id, options)) });
      }
    });
  }

  return (
    <div ref={body} class="case">
      <div class="matter">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
        <section class="stack request" aria-label="Request" tabIndex={0}>
          <Request item={item} files={files} />
          <Editor edit={edit} isLocked={Boolean(closed || busy)} onEdit={clearError} />
          {(item.progress || item.escalatedTo) && (
            <div inert={Boolean(closed)}>
              <Steps {...item} />
            </div>
          )}
        </section>
        <Thread history={history} owner={item.requestedBy} isClosed={Boolean(closed)}>
          {history.value.messages?.length === 0 && (
            <p class="hint">This request has no messages.</p>
          )}
        </Thread>
      </div>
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
              <Exact text={explain(error)} />
            </span>
          </p>
        )}
        <div role="status">
          {busy && !closed && <Underway cancel={keepingFocus(cancel)}>{doing}</Underway>}
          {closed && <Closing ending={closed} goOn={goOn} />}
        </div>
      </div>
    </div>
  );
}
