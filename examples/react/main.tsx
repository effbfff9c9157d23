import { type ReactNode, StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { Chat } from "./chat.tsx";
import { Line } from "./line.tsx";

/** Stands in for your own sign-in. The tab keeps the token and the chat's id across a reload. */
function App(): ReactNode {
  const [token, setToken] = useState(sessionStorage.getItem("token"));
  const signIn = (text: string): void => {
    sessionStorage.setItem("token", text);
    sessionStorage.setItem("chat", crypto.randomUUID());
    setToken(text);
  };
  const signOut = (): void => {
    sessionStorage.removeItem("token");
    sessionStorage.removeItem("chat");
    setToken(null);
  };
  const id = sessionStorage.getItem("chat");
  return (
    <>
      <header>
        <h1>The shop</h1>
        {token && (
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        )}
      </header>
      {token && id ? (
        <Chat id={id} token={token} />
      ) : (
        <Line label="TOKEN, from .dev.vars" action="Sign in" onSubmit={signIn} />
      )}
    </>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
