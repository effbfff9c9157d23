import type { VNode } from "preact";
import { useAgent } from "./agent.ts";
import { snippets } from "./snippets.ts";
import { credentials } from "./token.ts";
import { Copy } from "./ui/copy.tsx";
import { Page } from "./ui/page.tsx";

export function Connect(): VNode {
  const { url, me } = useAgent();
  const { token } = credentials.value;
  return (
    <Page title="Connect" about="Reach this agent from your own code.">
      <div class="notice">
        <span>
          Export <code>TOKEN</code> in your shell first. No snippet holds a token, so each is safe
          to share.
        </span>
        {token && <Copy text={token} label="Copy my token" />}
      </div>
      {snippets(url, me).map(({ title, about, code }) => (
        <section key={title} class="card" aria-label={title}>
          <header>
            <h2>{title}</h2>
            {code && <Copy text={code} label="Copy" />}
          </header>
          <p class="hint">{about}</p>
          {code && (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
            <pre class="snippet" tabIndex={0}>
              {code}
            </pre>
          )}
        </section>
      ))}
    </Page>
  );
}
