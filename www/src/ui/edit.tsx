// Lets an approver change a call's `editable` arguments. Each keeps the JSON type that it has.

import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Json } from "stayline/client";
import { useDraft } from "../hooks.ts";
import { Exact } from "./exact.tsx";
import { single } from "./single.ts";
import { FromTo } from "./terms.tsx";

/** `Number` alone would take "" as 0, and "0x10" as 16. */
const NUMBER = /^-?(\d+\.?\d*|\.\d+)$/;

interface Field {
  name: string;
  /** Absent for an optional argument that the call lacks. */
  old?: Json;
  text: string;
  /** Present if it differs from `old`. */
  value?: Json;
  problem?: string;
}

export interface Edit {
  fields: Field[];
  isOpen: boolean;
  isValid: boolean;
  /** The arguments that differ, if any do. */
  input?: Record<string, Json>;
  /** Closing discards what was typed, so that no edit is sent unseen. */
  toggle(): void;
  type(name: string, text: string): void;
}

export function useEdit(call: { id: string; toolArgs: Json | null; editable?: string[] }): Edit {
  const [draft, write] = useDraft(`edit ${call.id}`);
  const typed = draft ? new Map<string, string>(JSON.parse(draft)) : undefined;
  const setTyped = (now?: Map<string, string>): void => write(now ? JSON.stringify([...now]) : "");
  const args = new Map<string, Json>(Object.entries(call.toolArgs ?? {}));
  const names = call.toolArgs === null ? [] : (call.editable ?? []);
  const fields = names.map((name) => fieldOf(name, args.get(name), typed?.get(name)));
  const changed = fields.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]]));
  return {
    fields,
    isOpen: Boolean(typed),
    isValid: fields.every(({ problem }) => !problem),
    input: changed.length > 0 ? Object.fromEntries(changed) : undefined,
    toggle: () => setTyped(typed ? undefined : new Map()),
    type: (name, text) => setTyped(new Map(typed).set(name, text)),
  };
}

function fieldOf(name: string, old: Json | undefined, text: string | undefined): Field {
  const first = typeof old === "string" ? old : (JSON.stringify(old) ?? "");
  if (text === undefined || text === first) return { name, old, text: first };
  const { value, problem } = parse(text, old);
  const isSame = JSON.stringify(value) === JSON.stringify(old);
  return { name, old, text, problem, value: isSame ? undefined : value };
}

function parse(text: string, old: Json | undefined): Pick<Field, "value" | "problem"> {
  if (typeof old === "string") return { value: text };
  if (typeof old === "number") {
    if (!NUMBER.test(text.trim())) return { problem: "Enter a number, with no commas." };
    const value = Number(text);
    return Math.abs(value) > Number.MAX_SAFE_INTEGER
      ? { problem: "That is too large to be exact." }
      : { value };
  }
  try {
    return { value: JSON.parse(text) };
  } catch {
    return { problem: 'Enter JSON, such as 5 or "text".' };
  }
}

interface Props {
  edit: Edit;
  isLocked?: boolean;
  onEdit?(): void;
}

export function EditButton({ edit }: { edit: Edit }): VNode | null {
  if (edit.fields.length === 0) return null;
  return (
    <button type="button" aria-expanded={edit.isOpen} onClick={single(edit.toggle)}>
      {edit.isOpen ? "Discard edits" : "Edit"}
    </button>
  );
}

export function Editor({ edit, isLocked, onEdit }: Props): VNode | null {
  const fields = useRef<HTMLFieldSetElement>(null);
  // A draft that comes back open must not take the keys that were meant for the list.
  const wasOpen = useRef(edit.isOpen);
  useLayoutEffect(() => {
    if (!wasOpen.current) fields.current?.querySelector<HTMLElement>("input, textarea")?.focus();
    wasOpen.current = edit.isOpen;
  }, [edit.isOpen]);
  if (!edit.isOpen) return null;
  return (
    <fieldset ref={fields} class="editor" disabled={isLocked} aria-label="Edits">
      {edit.fields.map((field) => (
        <Input
          key={field.name}
          field={field}
          type={(text) => {
            edit.type(field.name, text);
            onEdit?.();
          }}
        />
      ))}
      <small>
        You approve the edited call, not the one above. Anyone else who approved is asked again.
      </small>
    </fieldset>
  );
}

function Input({ field, type }: { field: Field; type(text: string): void }): VNode {
  const { name, old, text, value, problem } = field;
  const id = useId();
  const shared = { id, "aria-describedby": `${id}-note`, "aria-invalid": Boolean(problem) };
  const typing = {
    value: text,
    spellcheck: false,
    autocomplete: "off",
    onInput: (event: { currentTarget: { value: string } }) => type(event.currentTarget.value),
  };
  return (
    <div class="field">
      <label for={id}>
        <Exact text={name} />
      </label>
      {typeof old === "boolean" ? (
        <input
          {...shared}
          type="checkbox"
          checked={text === "true"}
          onInput={(event) => type(String(event.currentTarget.checked))}
        />
      ) : typeof old === "number" ? (
        <input {...shared} {...typing} inputMode="decimal" />
      ) : (
        <textarea {...shared} {...typing} rows={1} />
      )}
      {/* A field cannot mark invisible characters, so this line shows what will be sent. */}
      <small id={`${id}-note`} class={problem && "problem"}>
        {problem ??
          (value === undefined ? (
            "Unchanged"
          ) : (
            <FromTo before={JSON.stringify(old) ?? null} after={JSON.stringify(value)} />
          ))}
      </small>
    </div>
  );
}
