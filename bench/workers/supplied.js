// The session that both embedded peers serve. It has its answers at hand, so that the transport is
// all that differs.

import { ANSWERS } from "../answers.ts";

export class SuppliedSession {
  #listeners = new Map();
  #executing = false;

  async submit(prompt) {
    const { tokens, everyMs } = ANSWERS[prompt];
    this.#executing = true;
    for (const token of tokens) {
      await (everyMs ? scheduler.wait(everyMs) : undefined);
      this.#listeners.get("text_delta")?.(token);
    }
    this.#executing = false;
    this.#listeners.get("complete")?.({ response: tokens.join("") });
  }

  on = (event, handler) => this.#listeners.set(event, handler);
  off = (event) => this.#listeners.delete(event);
  isExecuting = () => this.#executing;
  getSession = () => ({ getSessionId: () => this.id });
  id = crypto.randomUUID();
  abort() {}
}
