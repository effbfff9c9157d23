// The empty, loading and error states.

import type { ComponentChildren, VNode } from "preact";
import { explain } from "../failures.ts";
import { Exact } from "./exact.tsx";
import { single } from "./single.ts";

export function Empty({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Loading({ children }: { children: string }): VNode {
  return (
    <p role="status" class="loading busy">
      {children}
    </p>
  );
}

/** An action that has no answer yet. */
export function Underway({ children, cancel }: { children: string; cancel(): void }): VNode {
  return (
    <p class="notice underway">
      <span class="busy">{children}</span>
      <button type="button" onClick={single(cancel)}>
        Cancel
      </button>
    </p>
  );
}

export function Problem({ error, retry }: { error?: Error; retry?(): void }): VNode | null {
  if (!error) return null;
  return (
    <div role="alert" class="notice bad">
      <span>
        <Exact text={explain(error)} />
      </span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}
