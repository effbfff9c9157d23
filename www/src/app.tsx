import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Me } from "stayline/client";
import {
  type Agent,
  AgentContext,
  connect,
  hasStatus,
  NO_AGENT,
  type Options,
  reconnecting,
  refused,
  useAgent,
} from "./agent.ts";
import { Audit } from "./audit/audit.tsx";
import { claimTab } from "./caller.ts";
import { Chat } from "./chat/chat.tsx";
import { Connect } from "./connect.tsx";
import { useLoad } from "./hooks.ts";
import { Inbox } from "./inbox/inbox.tsx";
import { Offer } from "./link.tsx";
import logo from "./logo.svg";
import { pause } from "./pause.ts";
import { hrefOf, type Route, type Screen, useRoute } from "./route.ts";
import { SignIn, SignInNotice, SigningIn } from "./sign-in.tsx";
import { useStore } from "./store.ts";
import { Support } from "./support/support.tsx";
import { Task } from "./task/task.tsx";
import { credentials, offered, signOut } from "./token.ts";
import { misaimed } from "./ui/aim.ts";
import { Who } from "./ui/exact.tsx";
import { Empty } from "./ui/states.tsx";
import { Usage } from "./usage/usage.tsx";

interface Tab {
  name: Screen;
  title: string;
  View(props: { route: Route }): VNode;
  /** What a caller must be, to be offered it. */
  needs?: "isOperator" | "isSupport";
}

const SCREENS: Tab[] = [
  { name: "chat", title: "Chat", View: Chat },
  { name: "inbox", title: "Inbox", View: Inbox },
  { name: "support", title: "Support", View: Support, needs: "isSupport" },
  { name: "task", title: "Task", View: Task },
  { name: "audit", title: "Audit", View: Audit, needs: "isOperator" },
  { name: "usage", title: "Usage", View: Usage, needs: "isOperator" },
  { name: "connect", title: "Connect", View: Connect },
];

export function App(): VNode {
  const isReconnecting = useStore(reconnecting) > 0;
  const isMisaimed = useStore(misaimed);
  const [current, link] = [useStore(credentials), useStore(offered)];
  return (
    <>
      {/* The key leaves nothing of one caller on the screen for the next. */}
      {link === undefined ? <Gate key={current} /> : <Offer key={link} token={link} />}
      <div role="status" class="connection">
        {isReconnecting && <p class="busy">Connection lost. Reconnecting…</p>}
        {isMisaimed && <p>That had just moved. Read it, then press.</p>}
      </div>
    </>
  );
}

function Gate(): VNode {
  const { token } = credentials.value;
  const { value: agent, error } = useLoad<Agent>(async (options, show) => {
    const agent = await connect(token, options);
    claimTab(agent.me, token, options.signal);
    show(agent);
    if (!token) await watchCookie(agent, options);
    return agent;
  }, []);
  const isRefused = useStore(refused);
  if (agent && !isRefused) {
    return (
      <AgentContext.Provider value={agent}>
        <Shell />
      </AgentContext.Provider>
    );
  }
  if (agent) return <SignIn problem="Your sign-in has ended. Sign in again to go on." />;
  if (error) return <SignIn problem={whyNot(error, token)} />;
  return <SigningIn />;
}

/** Checks the caller when the user returns to the tab, since an idle screen makes no calls. */
async function watchCookie({ client }: Agent, options: Options): Promise<void> {
  while (!options.signal.aborted) {
    await pause(Infinity, options.signal);
    await client.me(options).catch((error) => {
      if (hasStatus(error, 401)) throw error;
    });
  }
}

function whyNot(error: Error, token: string): string | undefined {
  if (hasStatus(error, 401)) {
    return token ? "The agent does not know that token. Check it, and try again." : undefined;
  }
  if (hasStatus(error, 404) || hasStatus(error, 200)) return NO_AGENT;
  return error instanceof TypeError ? "The agent cannot be reached. Try again." : error.message;
}

/** Only staff hold roles, as far as the console can tell. */
const homeOf = ({ roles }: Me): Screen => (roles.length > 0 ? "inbox" : "chat");

function Shell(): VNode {
  const { me } = useAgent();
  const route = useRoute();
  const screen = route.screen || homeOf(me);
  const current = SCREENS.find(({ name }) => name === screen);
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${current?.title ?? "Not found"} · Stayline`;
    // If the focused link was removed with the old screen, move the focus to the new one.
    if (document.activeElement === document.body) main.current?.focus();
  }, [current]);

  return (
    <div class="shell">
      <header class="top">
        <span class="brand">
          <img src={logo} alt="" /> Stayline
        </span>
        <nav aria-label="Screens">
          {SCREENS.filter((it) => !it.needs || me[it.needs]).map((it) => (
            <a key={it.name} href={hrefOf(it.name)} aria-current={it === current && "page"}>
              {it.title}
            </a>
          ))}
        </nav>
        <span class="who" title={`Roles: ${me.roles.join(", ") || "none"}`}>
          <Who me={me} />
        </span>
        {credentials.value.token && (
          <button type="button" class="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
      </header>
      <SignInNotice />
      <main ref={main} tabIndex={-1} key={screen}>
        {current ? (
          <current.View route={route} />
        ) : (
          <Empty title="There is no such screen">Choose one from the top of the page.</Empty>
        )}
      </main>
    </div>
  );
}
