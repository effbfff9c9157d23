import type { VNode } from "preact";
import type { OpenPrompt, Session } from "stayline/client";
import { orAbsent } from "../agent.ts";
import { useAction, useLoad, useReturns } from "../hooks.ts";
import { Exact } from "../ui/exact.tsx";
import { Problem } from "../ui/states.tsx";

interface Props {
  session: Session;
  /** An answer to any of these may have given a grant. */
  prompts: OpenPrompt[];
  onRevoke(): void;
}

/** The tools that run in this session without asking, each with a way to undo that. */
export function Grants({ session, prompts, onRevoke }: Props): VNode {
  const { value, retry } = useLoad(
    (options) => orAbsent(session.grants.page(options)),
    [prompts.map(({ event }) => event.id).join(), useReturns()],
  );
  const { run, error } = useAction();

  function revoke(toolName: string): void {
    onRevoke();
    void run((options) => session.grants.revoke(toolName, options).then(retry));
  }

  return (
    <>
      {value?.items.map(({ toolName }) => (
        <p key={toolName} class="notice linked">
          <span>
            <code>
              <Exact text={toolName} />
            </code>{" "}
            is always allowed in this session.
          </span>
          <button type="button" aria-label={`Revoke ${toolName}`} onClick={() => revoke(toolName)}>
            Revoke
          </button>
        </p>
      ))}
      <Problem error={error} />
    </>
  );
}
