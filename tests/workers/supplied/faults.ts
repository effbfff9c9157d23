// Makes a host's callbacks misbehave on request, and keeps what happened for the test to read.

import type { Json } from "../../support/events.ts";

export type Fault = "throw" | "reject" | "nonsense";

export class Witness {
  faults: Record<string, Fault> = {};
  readonly calls: Json[][] = [];

  /** `object`, with each call noted, and spoiled if its method has a fault. */
  watch<T extends object>(object: T): T {
    return new Proxy(object, {
      get: (target: Json, name: string) =>
        typeof target[name] !== "function"
          ? target[name]
          : (...args: unknown[]) => {
              this.calls.push([name, ...args]);
              const error = new Error(`SECRET from ${name}`);
              if (this.faults[name] === "throw") throw error;
              if (this.faults[name] === "reject") return Promise.reject(error);
              return this.faults[name] ? 1.5 : target[name](...args);
            },
    });
  }
}

export const report = (error: unknown): void => console.log(`Reported: ${error}`);
