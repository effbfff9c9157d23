// One caller's tasks, kept as a host might keep them. Tests move them on with `change`.

import type { Caller, DurableProtocolAdmission } from "stayline";
import type { Json } from "../../support/events.ts";
import { Witness } from "./faults.ts";

export class Store {
  readonly witness = new Witness();
  /** The operations that `authorize` refuses. */
  refused: string[] = [];
  /** What a new task starts with. */
  initial: object = {};
  /** What happens just before each of the next reads. */
  comingChanges: (object | "lag" | null)[] = [];
  readonly #tasks = new Map<string, Json>();

  change(id: string, changes: object): void {
    const task = this.#tasks.get(id);
    const before = task.state;
    Object.assign(task, changes, { updatedAt: Date.now() }).revision++;
    const data = { before, state: task.state };
    const event = { type: "task.state", at: task.updatedAt, data, hidden: "SECRET" };
    task.events.push({ sequence: task.events.length + 1, ...event });
  }

  readonly callbacks = this.witness.watch({
    admit: (identity: Caller, admission: DurableProtocolAdmission) => {
      const id = `${identity.actorId}/${this.#tasks.size}`;
      const times = { createdAt: Date.now(), updatedAt: Date.now() };
      const task = { id, identity, state: "queued", revision: 0, approvals: {}, events: [] };
      this.#tasks.set(id, { ...task, ...times, admission, hidden: "SECRET" });
      this.change(id, { state: "running", ...this.initial });
      return { tenantId: identity.tenantId, taskId: id };
    },
    get: (id: string) => {
      const changes = this.comingChanges.shift();
      if (changes === "lag") return null;
      if (changes) this.change(id, changes);
      return this.#tasks.get(id) ?? null;
    },
    cancel: (id: string) => this.change(id, { state: "canceled" }),
    authorize: (_: Json, operation: string) => !this.refused.includes(operation),
    wake(_: object) {},
    respond: (task: Json, { approved }: Json) =>
      this.change(task.id, { state: "completed", approvals: {}, output: { text: `${approved}` } }),
    output: (task: Json) => task.output,
    events: (id: string, after: number) => {
      const { events } = this.#tasks.get(id);
      if (after <= events.length) return events.slice(after);
      throw Object.assign(new Error("A gap"), { earliest: 1, latest: events.length });
    },
  });
}
