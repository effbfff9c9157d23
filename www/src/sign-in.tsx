import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { sentence } from "./format.ts";
import logo from "./logo.svg";
import { signIn } from "./token.ts";
import { Loading } from "./ui/states.tsx";

export function SigningIn(): VNode {
  return (
    <main class="centre">
      <h1 class="unseen">Stayline</h1>
      <Loading>Signing in…</Loading>
    </main>
  );
}

export function SignIn({ problem }: { problem?: string }): VNode {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · Stayline";
    field.current?.focus();
  }, []);

  function submit(event: Event): void {
    event.preventDefault();
    signIn(field.current?.value ?? "");
  }

  return (
    <main class="centre">
      <form class="card sign-in" onSubmit={submit}>
        <img src={logo} alt="" />
        <h1>Sign in to Stayline</h1>
        {problem && (
          <p role="alert" class="notice bad">
            {sentence(problem)}
          </p>
        )}
        <label>
          Token
          <input ref={field} type="password" autocomplete="off" />
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="hint">
          The token stays in this tab. If your site has its own sign-in, use that, then come back
          and leave this empty.
        </p>
      </form>
    </main>
  );
}
