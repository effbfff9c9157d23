// What an approval or an unknown outcome asks.

import type { VNode } from "preact";
import type { FileLink, InboxItem } from "stayline/client";
import { useAgent } from "../agent.ts";
import { Exact } from "../ui/exact.tsx";
import { Files, type Relink, RelinkContext } from "../ui/files.tsx";
import { Fact } from "../ui/page.tsx";
import { Terms } from "../ui/terms.tsx";
import { Time } from "../ui/time.tsx";
import { titleOf } from "./list.tsx";
import { OverQuota } from "./steps.tsx";

/** `files` are those that the arguments name, which are part of what is decided. */
export function Request({ item, files }: { item: InboxItem; files?: FileLink[] }): VNode {
  const { client } = useAgent();
  const relink: Relink = async (_, options) => [await client.inbox.get(item.id, options)];
  return (
    <>
      {item.kind === "unknown" && (
        <p>
          This was sent, and no answer came. Look for its idempotency key at the service, then say
          what you found.
        </p>
      )}
      {item.summary && item.summary !== titleOf(item) && (
        <p>
          <Exact text={item.summary} />
        </p>
      )}
      {item.overQuota?.map((excess) => (
        <OverQuota key={`${excess.quota.windowMs} ${excess.quota.key}`} {...excess} />
      ))}
      <Terms {...item} />
      <RelinkContext.Provider value={relink}>
        <Files files={files} />
      </RelinkContext.Provider>
      <dl class="facts">
        <Fact name="Asked by">
          <Exact text={item.requestedBy} />
        </Fact>
        <Fact name="Tool">
          <code>{item.toolName}</code>
        </Fact>
        <Fact name="Waiting since">
          <Time at={item.createdAt} />
        </Fact>
        <Fact name="Idempotency key">
          {item.idempotencyKey && <code class="whole">{item.idempotencyKey}</code>}
        </Fact>
      </dl>
    </>
  );
}
