// What stands in for content that is absent, on its way, or out of reach.

import type { ComponentChildren, VNode } from "preact";
import { sentence } from "../format.ts";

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

export function Problem({ error, retry }: { error?: Error; retry?(): void }): VNode | null {
  if (!error) return null;
  return (
    <div role="alert" class="notice bad">
      <span>{sentence(error.message)}</span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}
