// What a person is asked to agree to.

import type { VNode } from "preact";
import type { Change, Json, Preview } from "stayline/client";
import { Arguments, Exact, hasUnseen } from "./exact.tsx";

interface Props {
  toolArgs: Json | null;
  preview?: Preview;
  changes?: Change[];
}

/** All but the preview's title, which heads the card. */
export function Terms({ toolArgs, preview, changes }: Props): VNode {
  return (
    <>
      {changes && (
        <div class="notice warn changed">
          <b>The terms have changed</b>
          <Changes changes={changes} />
        </div>
      )}
      {preview ? (
        <>
          <Facts facts={preview.facts} />
          {/* A preview must not fold away the warning about invisible characters. */}
          <details class="exact" open={hasUnseen(toolArgs) || undefined}>
            <summary>Exact arguments</summary>
            <Arguments value={toolArgs} />
          </details>
        </>
      ) : (
        <Arguments value={toolArgs} />
      )}
    </>
  );
}

export function Facts({ facts }: Pick<Preview, "facts">): VNode | null {
  if (facts.length === 0) return null;
  return (
    <dl class="preview">
      {facts.map(([label, value]) => (
        <div key={label}>
          <dt>
            <Exact text={label} />
          </dt>
          <dd>
            <Exact text={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Changes({ changes }: { changes: Change[] }): VNode {
  return (
    <ul class="changes">
      {changes.map(({ of, name, before, after }) => (
        <li key={`${of} ${name}`}>
          {of !== "title" && (
            <span class={of}>
              <Exact text={name} />:{" "}
            </span>
          )}
          <FromTo before={before} after={after} />
        </li>
      ))}
    </ul>
  );
}

export function FromTo({ before, after }: Pick<Change, "before" | "after">): VNode {
  return (
    <>
      {before === null ? (
        <i>none</i>
      ) : (
        <del>
          <Exact text={before} />
        </del>
      )}{" "}
      <span role="img" aria-label="changed to">
        →
      </span>{" "}
      {after === null ? (
        <i>none</i>
      ) : (
        <ins>
          <Exact text={after} />
        </ins>
      )}
    </>
  );
}
