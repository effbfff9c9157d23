// A caller's message box, with its commands, its queue and its way out of a handoff.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { CommandResult, Handoff, Session } from "stayline/client";
import { type Options, useAgent } from "../agent.ts";
import { useAction, useLoad } from "../hooks.ts";
import { Exact } from "../ui/exact.tsx";
import { Problem } from "../ui/states.tsx";
import type { Conversation } from "./conversation.ts";
import { nameOf } from "./transcript.tsx";
import { Writer, type Writing } from "./writer.tsx";

/** A path such as `/etc/hosts` is no command. */
const COMMAND = /^\/([^\s/]+)(?:\s+(.*))?$/s;

interface Props {
  conversation: Conversation;
  writing: Writing;
  onSent(): void;
}

export function Composer({ conversation, writing, onSent }: Props): VNode {
  const { client } = useAgent();
  const { session } = conversation;
  const { running, queued, handoff } = conversation.value;
  const { text, write, attachments, sending, field } = writing;
  const [result, setResult] = useState<CommandResult>();
  const stopping = useAction();

  // biome-ignore lint/correctness/useExhaustiveDependencies: a refusal holds only until these move
  useEffect(() => {
    sending.clearError();
    stopping.clearError();
  }, [running, queued.join(), handoff?.taskId]);

  async function send(options: Options): Promise<void> {
    const [, name, args] = COMMAND.exec(text.trim()) ?? [];
    setResult(undefined);
    stopping.clearError();
    if (name) setResult(await session.command(name, args, options));
    else await attachments.send((files) => conversation.send(text, files, options), options.signal);
    write("");
    onSent();
    // The message is stored. If this fails, the next event reads again.
    conversation.refresh().catch(() => {});
  }

  const stop = (how: (options: Options) => Promise<unknown>) => (): void => {
    field.current?.focus();
    void stopping.run(async (options) => {
      await how(options);
      await conversation.refresh();
    });
  };

  function choose(name: string): void {
    write(`/${name} `);
    field.current?.focus();
  }

  const notices = (
    <>
      <div role="status">
        {result && <p class={`notice ${result.success ? "" : "bad"}`}>{result.message}</p>}
        {handoff && (
          <WithStaff {...handoff} leave={stop((it) => client.tasks.cancel(handoff.taskId, it))} />
        )}
        {queued.length > 0 && (
          <Queue texts={queued} withdraw={stop((it) => session.cancelQueue(it))} />
        )}
      </div>
      <Problem error={stopping.error} />
    </>
  );
  return (
    <Writer
      writing={writing}
      placeholder={handoff ? "Message to staff" : "Message, or / for commands"}
      send={send}
      isQueued={running}
      notices={notices}
    >
      {/^\/[^\s/]*$/.test(text) && (
        <Commands session={session} typed={text.slice(1)} choose={choose} />
      )}
      {running && (
        <button type="button" onClick={stop((it) => session.abort(it))}>
          Stop
        </button>
      )}
    </Writer>
  );
}

function WithStaff({ holder, leave }: Handoff & { leave(): void }): VNode {
  return (
    <p class="notice">
      {holder ? (
        <span>
          <b>
            <Exact text={nameOf(holder)} />
          </b>{" "}
          joined the conversation.
        </span>
      ) : (
        <span class="busy">Waiting for a person, who will see what you write.</span>
      )}
      <button type="button" onClick={leave}>
        Back to the agent
      </button>
    </p>
  );
}

function Queue({ texts, withdraw }: { texts: string[]; withdraw(): void }): VNode {
  return (
    <div class="notice">
      <ol class="queue">
        {texts.map((text, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: two messages may be the same
          <li key={index} class="gist">
            {index === 0 ? "Next" : "Then"}: {text || "your files"}
          </li>
        ))}
      </ol>
      <button type="button" onClick={withdraw}>
        {texts.length > 1 ? "Withdraw all" : "Withdraw"}
      </button>
    </div>
  );
}

interface Help {
  commands: { name: string; description: string }[];
}

function Commands(props: { session: Session; typed: string; choose(name: string): void }): VNode {
  const { value } = useLoad((options) => props.session.command("help", "", options), []);
  const { commands = [] } = (value?.data ?? {}) as Partial<Help>;
  const matches = commands.filter(({ name }) => name.startsWith(props.typed));
  return (
    <ul class="commands" aria-label="Commands" hidden={matches.length === 0}>
      {matches.map(({ name, description }) => (
        <li key={name}>
          <button type="button" class="quiet" onClick={() => props.choose(name)}>
            <code>/{name}</code> <span>{description}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
