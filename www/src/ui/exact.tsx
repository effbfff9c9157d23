// Text that a decision rests on. Nothing in it can hide, or reorder what is around it.

import type { VNode } from "preact";
import type { Json, Me } from "stayline/client";

/** Invisible characters, look-alike spaces and bidirectional controls. */
const UNSEEN = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc])+)/u;

/** Each string in JSON is isolated, so that a right-to-left key cannot trade places with its value. */
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")/;

const escaped = (text: string): string =>
  text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Splits by a pattern with one group, and draws the matches. */
function marking(text: string, pattern: RegExp, draw: (match: string) => VNode) {
  return text.split(pattern).map((piece, index) => (index % 2 ? draw(piece) : piece));
}

export function Exact({ text }: { text: string }): VNode {
  const reveal = (unseen: string): VNode => <mark title="Invisible">{escaped(unseen)}</mark>;
  return <bdi>{marking(text, UNSEEN, reveal)}</bdi>;
}

export const hasUnseen = (value: Json): boolean => UNSEEN.test(JSON.stringify(value));

/** Shows JSON in full, with invisible characters escaped so that it is still the same value. */
export function Arguments({ value }: { value: Json | null }): VNode {
  if (value === null) return <p class="hint">The arguments were erased.</p>;
  const json = JSON.stringify(value, null, 2);
  return (
    <>
      <pre class="arguments" dir="ltr">
        {marking(json, STRING, (text) => (
          <Exact text={text} />
        ))}
      </pre>
      {hasUnseen(value) && (
        <p class="notice warn">
          These arguments hold invisible characters. Each is marked, and written as its code.
        </p>
      )}
    </>
  );
}

export function Who({ me }: { me: Me }): VNode {
  return (
    <>
      <b>
        <Exact text={me.actorId} />
      </b>{" "}
      at <Exact text={me.tenantId} />
    </>
  );
}
