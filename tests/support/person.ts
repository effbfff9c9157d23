// A client for the routes that span sessions: tasks, the inbox, the audit and the lists.

import assert from "node:assert/strict";
import type { Caller } from "stayline";
import { Client, type ClientOptions, EventStream, type Json, until } from "./client.ts";

export const STAFF = { role: "staff" };

export class Person extends Client {
  readonly caller: Caller;
  readonly access: ClientOptions;

  constructor(origin: string, caller: Caller, access: ClientOptions) {
    super(origin, access);
    this.caller = caller;
    this.access = access;
  }

  session(name: string): Client {
    return new Client(this.url, { ...this.access, session: name });
  }

  /** Every item of a list, through all its pages. */
  async list(path: string, limit = 200): Promise<Json[]> {
    const items: Json[] = [];
    for (let cursor = ""; ; ) {
      const { status, body } = await this.get(`${path}?limit=${limit}&cursor=${cursor}`);
      assert.equal(status, 200, JSON.stringify(body));
      assert(body.items.length <= limit);
      items.push(...body.items);
      if (!body.next) return items;
      cursor = encodeURIComponent(body.next);
    }
  }

  /** Lists are eventually consistent, so this waits for one to have `count` items. */
  listed(path: string, count: number): Promise<Json[]> {
    return until(async () => {
      const items = await this.list(path);
      return items.length === count && items;
    });
  }

  /** Waits for the inbox to hold just one item. */
  async item(): Promise<Json> {
    return (await this.listed("/inbox", 1))[0];
  }

  /** Waits for a row of the audit to have this outcome. */
  audited(outcome: string): Promise<Json> {
    return until(async () => (await this.list("/audit")).find((row) => row.outcome === outcome));
  }

  decide({ id, preparedHash }: Json, approved: boolean, reason?: string) {
    return this.post(`/inbox/${id}`, { preparedHash, approved, reason });
  }

  async state(taskId: string): Promise<string> {
    return (await this.get(`/tasks/${taskId}`)).body.state;
  }

  reaches(taskId: string, state: string): Promise<unknown> {
    return until(async () => (await this.state(taskId)) === state);
  }

  /** One response of a task's replay. */
  async replay(taskId: string, after?: number) {
    const headers = after === undefined ? undefined : { "last-event-id": `${after}` };
    const response = await this.fetch(`/tasks/${taskId}/events`, { headers });
    assert.equal(response.status, 200);
    return new EventStream(response).all();
  }
}
