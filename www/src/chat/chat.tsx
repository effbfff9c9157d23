import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { recall, remember } from "../memory.ts";
import { hrefOf, type Route, replace } from "../route.ts";
import { Loading } from "../ui/states.tsx";
import { Room } from "./room.tsx";
import { freshName, Sessions, useSessions } from "./sessions.tsx";

export function Chat({ route: { id } }: { route: Route }): VNode {
  const sessions = useSessions();
  const { items, isSettled, note } = sessions;
  const name = id || recall("session") || (isSettled ? (items[0]?.name ?? "default") : "");
  // On a narrow screen the list of sessions folds away.
  const [isListing, setListing] = useState(false);
  useEffect(() => {
    remember("session", name);
    setListing(false);
  }, [name]);

  function leave(): void {
    note(name, undefined);
    replace(hrefOf("chat", items.find((it) => it.name !== name)?.name ?? freshName()));
  }

  const toggle = (
    <button
      type="button"
      class="narrow"
      aria-controls="sessions"
      aria-expanded={isListing}
      onClick={() => setListing(!isListing)}
    >
      Sessions
    </button>
  );
  return (
    <div class={isListing ? "chat listing" : "chat"}>
      <Sessions current={name} sessions={sessions} />
      {name ? (
        <Room key={name} name={name} toggle={toggle} onItem={note} onDeleted={leave} />
      ) : (
        <Loading>Loading messages…</Loading>
      )}
    </div>
  );
}
