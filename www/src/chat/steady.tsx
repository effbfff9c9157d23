import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Longer than a person needs to notice a change and hold back a click. */
const SETTLE_MS = 500;

/**
 * A card's row of buttons. It takes no click just after it appears or moves, since that click was
 * aimed at something else. A key goes to the focus, which no move changes.
 */
export function Steady({ children }: { children: ComponentChildren }): VNode {
  const row = useRef<HTMLDivElement>(null);
  const last = useRef({ top: -Infinity, timer: 0 }).current;

  function check(): void {
    if (!row.current) return;
    const { style } = row.current;
    // The reader's own scrolling is no move.
    const scrolled = row.current.closest(".scroller")?.scrollTop ?? 0;
    const top = row.current.getBoundingClientRect().top + scrolled;
    if (Math.abs(top - last.top) < 2) return;
    last.top = top;
    style.pointerEvents = "none";
    clearTimeout(last.timer);
    last.timer = setTimeout(() => style.removeProperty("pointer-events"), SETTLE_MS);
  }

  useLayoutEffect(check);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `check` reads only refs
  useLayoutEffect(() => {
    const observer = new ResizeObserver(check);
    for (let it = row.current?.parentElement; it; it = it.parentElement) observer.observe(it);
    return () => observer.disconnect();
  }, []);

  return (
    <div class="row" ref={row}>
      {children}
    </div>
  );
}
