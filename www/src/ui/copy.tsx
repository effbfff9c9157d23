import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

export function Copy({ text, label }: { text: string; label: string }): VNode {
  const [said, say] = useState("");
  useEffect(() => {
    if (!said) return;
    const timer = setTimeout(() => say(""), 3000);
    return () => clearTimeout(timer);
  }, [said]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      say("Copied");
    } catch {
      say("The browser refused to copy");
    }
  }

  return (
    <span class="copy">
      <span role="status" class="hint">
        {said}
      </span>
      <button type="button" onClick={copy}>
        {label}
      </button>
    </span>
  );
}
