// Only the routes, over a session of your own, on Node. This one shouts back what it hears.

import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { createAgentRoutes, type IHttpTransportSession } from "stayline/hono";
import { env, port } from "./settings.ts";

class Shouter extends EventEmitter implements IHttpTransportSession {
  readonly #messages: { role: string; content: string }[] = [];
  #turn?: AbortController;

  async submit(prompt: string): Promise<void> {
    this.#turn = new AbortController();
    const { signal } = this.#turn;
    let response = "";
    for (const word of prompt.toUpperCase().split(/(?= )/)) {
      await sleep(20);
      if (signal.aborted) break;
      response += word;
      this.emit("text_delta", word);
    }
    this.#messages.push(
      { role: "user", content: prompt },
      { role: "assistant", content: response },
    );
    this.#turn = undefined;
    this.emit(signal.aborted ? "interrupted" : "complete", { response });
  }

  abort = (): void => this.#turn?.abort();
  isExecuting = (): boolean => this.#turn !== undefined;
  getMessages = (): object[] => this.#messages;
  getContextState = (): object => ({ messages: this.#messages.length });
  getSession = (): { getSessionId(): string } => ({ getSessionId: () => "only" });

  // It has no queue, commands or prompts.
  getPendingPrompt = (): null => null;
  executeCommand = (): null => null;
  cancelQueue(): void {}
  resolvePermission(): void {}
  resolveAsk(): void {}
}

const session = new Shouter();
const app = new Hono().route(
  "/agent",
  createAgentRoutes({ sessionFactory: () => session, admission: { token: env.TOKEN } }),
);

serve({ fetch: app.fetch, hostname: "127.0.0.1", port }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`),
);
