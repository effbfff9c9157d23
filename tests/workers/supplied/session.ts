// A session whose prompt is a list of the steps to take.

import type { IHttpTransportSession } from "stayline";
import type { Json } from "../../support/events.ts";
import { Witness } from "./faults.ts";

export type Step =
  | { emit: string; data?: unknown; times?: number }
  | { permission: object }
  | { ask: object }
  | { fail: string }
  | { hang: true };

export class ScriptedSession implements IHttpTransportSession {
  readonly witness = new Witness();
  readonly listeners: [string, (data: unknown) => void][] = [];
  /** Makes it ignore answers. */
  deaf = false;
  readonly #id: string;
  readonly #messages: object[] = [];
  #running = false;
  #aborted = false;
  #resume?: (answer?: unknown) => void;

  constructor(id: string) {
    this.#id = id;
  }

  async submit(prompt: string): Promise<void> {
    // As real sessions do, it shows as executing only a moment later.
    await new Promise((resolve) => setTimeout(resolve, 5));
    [this.#running, this.#aborted] = [true, false];
    let response = "";
    this.#messages.push({ role: "user", content: prompt });
    for (const step of JSON.parse(prompt) as Step[]) {
      if (this.#aborted) break;
      if ("fail" in step) return this.#end("error", new Error(step.fail));
      if ("hang" in step) await this.#pause();
      if ("permission" in step) await this.#prompt("permission_request", step.permission);
      if ("ask" in step) await this.#prompt("ask_request", { request: step.ask });
      if ("emit" in step) {
        for (let left = step.times ?? 1; left > 0; left--) this.emit(step.emit, step.data);
        if (step.emit === "text_delta") response += step.data;
      }
    }
    this.#messages.push({ role: "assistant", content: response });
    this.#end(this.#aborted ? "interrupted" : "complete", { response });
  }

  on(event: string, handler: (data: unknown) => void): void {
    this.listeners.push([event, handler]);
  }

  off(event: string, handler: unknown): void {
    const at = this.listeners.findIndex((it) => it[0] === event && it[1] === handler);
    if (at >= 0) this.listeners.splice(at, 1);
  }

  abort(): void {
    this.#aborted = true;
    this.#resume?.();
  }

  resolvePermission(id: string, _: unknown, driverId?: string): void {
    if (this.deaf) return;
    this.emit("prompt_resolved", { id, answererDriverId: driverId });
    this.#resume?.();
  }

  resolveAsk = this.resolvePermission;
  cancelQueue() {}
  executeCommand = (name: string, args: string) =>
    name === "echo" ? { message: args, success: true } : null;
  getMessages = () => this.#messages;
  getContextState = () => ({ maxTokens: 100, usedTokens: 1 });
  isExecuting = () => this.#running;
  getPendingPrompt = () => null;
  whenInitialized = async () => {};
  getSession = () => ({ getSessionId: () => this.#id });

  emit(event: string, data: Json): void {
    for (const [name, handler] of [...this.listeners]) if (name === event) handler(data);
  }

  #end(event: string, data: unknown): void {
    this.#running = false;
    this.emit(event, data);
  }

  #pause(): Promise<unknown> {
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  async #prompt(event: string, data: object): Promise<void> {
    if (!this.listeners.some(([name]) => name === event)) return;
    const answered = this.#pause();
    this.emit(event, { id: `ask/${this.#messages.length} é`, ...data });
    await answered;
  }
}
