// The cards on which a caller answers its own prompts.

import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type {
  AskPrompt,
  AskResponse,
  CallOptions,
  Json,
  OpenPrompt,
  Permission,
  PermissionPrompt,
} from "stayline/client";
import { useAction } from "../hooks.ts";
import { Deciding } from "../ui/deciding.tsx";
import { EditButton, Editor, useEdit } from "../ui/edit.tsx";
import { Exact } from "../ui/exact.tsx";
import { Problem, Underway } from "../ui/states.tsx";
import { Terms } from "../ui/terms.tsx";
import { TimeLeft } from "../ui/time.tsx";

interface Props {
  prompt: OpenPrompt;
  answer(id: string, answer: Permission | AskResponse, options: CallOptions): Promise<void>;
  amend(id: string, input: Record<string, Json>, options: CallOptions): Promise<void>;
}

export function PromptCard({ prompt: { type, event }, answer, amend }: Props): VNode {
  const { run, cancel, busy, error } = useAction();
  const [doing, setDoing] = useState("");
  const give = (given: Permission | AskResponse): void =>
    void run((options) => {
      setDoing(typeof given === "object" ? "Answering…" : given ? "Approving…" : "Denying…");
      return answer(event.id, given, options);
    });
  const giveEdited = (input: Record<string, Json>): void =>
    void run((options) => {
      setDoing("Approving…");
      return amend(event.id, input, options);
    });
  const heading = useId();
  return (
    <section class="card prompt" aria-labelledby={heading}>
      <header>
        <h2 id={heading}>
          {type === "ask_request" ? (
            event.request.title
          ) : event.preview ? (
            <Exact text={event.preview.title} />
          ) : (
            <>
              Allow{" "}
              <code>
                <Exact text={event.toolName} />
              </code>
              ?
            </>
          )}
        </h2>
        <TimeLeft until={event.expiresAt} />
      </header>
      <div class="stack" aria-busy={busy}>
        {type === "ask_request" ? (
          <Ask prompt={event} heading={heading} give={give} />
        ) : (
          <Approval prompt={event} give={give} giveEdited={giveEdited} />
        )}
      </div>
      {busy && <Underway cancel={cancel}>{doing}</Underway>}
      <Problem error={error} />
    </section>
  );
}

interface ApprovalProps {
  prompt: PermissionPrompt;
  give(answer: Permission): void;
  giveEdited(input: Record<string, Json>): void;
}

function Approval({ prompt, give, giveEdited }: ApprovalProps): VNode {
  const edit = useEdit(prompt);
  return (
    <>
      <Terms {...prompt} />
      <Editor edit={edit} />
      <div class="row">
        <Deciding
          class="primary"
          disabled={!edit.isValid}
          decide={() => (edit.input ? giveEdited(edit.input) : give(true))}
        >
          {edit.isOpen ? "Approve as edited" : "Approve"}
        </Deciding>
        <Deciding decide={() => give(false)}>Deny</Deciding>
        <EditButton edit={edit} />
        {!edit.isOpen && (
          <Deciding class="quiet" decide={() => give("allow-session")}>
            Always allow in this session
          </Deciding>
        )}
      </div>
    </>
  );
}

interface AskProps {
  prompt: AskPrompt;
  heading: string;
  give(answer: AskResponse): void;
}

function Ask({ prompt: { request }, heading, give }: AskProps): VNode {
  const { options = [], minSelect = 1, maxSelect = Math.max(minSelect, 1) } = request;
  const takesText = request.allowFreeText ?? options.length === 0;
  const [values, setValues] = useState<string[]>([]);
  const [text, setText] = useState("");
  const isSingle = maxSelect === 1;
  const isEnough =
    text.trim() !== "" || values.length >= minSelect || (request.allowEmpty && !values.length);

  function toggle(value: string): void {
    const others = isSingle ? [] : values.filter((it) => it !== value);
    setValues(values.includes(value) ? others : [...others, value]);
  }

  function submit(event: Event): void {
    event.preventDefault();
    give({ type: "answer", values, text: text || undefined });
  }

  return (
    <form onSubmit={submit}>
      {request.description && <p>{request.description}</p>}
      {options.length > 0 && (
        <fieldset aria-labelledby={heading}>
          {!isSingle && (
            <p class="hint">
              Choose {minSelect === maxSelect ? minSelect : `${minSelect} to ${maxSelect}`}.
            </p>
          )}
          {options.map(({ value, label, description }) => (
            <label key={value} class="choice">
              <input
                type={isSingle ? "radio" : "checkbox"}
                name={heading}
                checked={values.includes(value)}
                onClick={() => toggle(value)}
              />
              <span>
                {label} {description && <small>{description}</small>}
              </span>
            </label>
          ))}
        </fieldset>
      )}
      {takesText && (
        <label>
          {options.length ? "Or in your own words" : "Your answer"}
          <input
            {...(request.masked ? { type: "password" } : { type: "text" })}
            autocomplete="off"
            placeholder={request.placeholder}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        </label>
      )}
      <div class="row">
        <Deciding class="primary" disabled={!isEnough || values.length > maxSelect}>
          Answer
        </Deciding>
        <Deciding decide={() => give({ type: "cancelled" })}>Skip</Deciding>
      </div>
    </form>
  );
}
