// Seeded input, from the well-formed to the broken.

import * as fc from "fast-check";
import type { Json } from "../support/app.ts";
import { setting } from "../support/setting.ts";

const [SEED, RUNS] = [setting("SEED", 1), setting("FUZZ", 1) * 40];

/** The edges of the integer types, here and in SQLite. */
const NUMBERS = [0n, 1n, 2n ** 31n, 2n ** 32n, 2n ** 53n, 2n ** 63n, 2n ** 64n]
  .flatMap((edge) => [edge - 1n, edge])
  .map(String)
  .concat("-0", "1.5", "1e2", "1e999", "-1e999", "1e-999", "9".repeat(400));

const TEXTS = [
  ...["", " ", "\0", "a\r\n\r\ndata: b", "\ud83d", "\udcb8x", "é漢💸", "\u2028", "%", "%ff", "%00"],
  ...["__proto__", "constructor", "' OR 1 --", "null", "x".repeat(513), "💸".repeat(300)],
];

const STRUCTURES = ["null", "true", "[]", "{}", "[[]]", "[null]", '{"__proto__":{"a":1}}'].concat(
  [55, 62, 70].map((depth) => "[".repeat(depth) + "]".repeat(depth)),
);

export class Draw {
  /** About how many of a hundred values are spoiled. Some requests are left whole, to reach further. */
  readonly #rate: number;
  readonly #generate: fc.GeneratorValue;
  readonly #known: string[];

  /** `known` is the ids and cursors that the server has given out. */
  constructor(generate: fc.GeneratorValue, known: string[]) {
    this.#generate = generate;
    this.#known = known;
    this.#rate = this.pick([0, 8, 8, 25]);
  }

  below(bound: number): number {
    return this.#generate(fc.nat, bound - 1);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  spoils(): boolean {
    return this.below(100) < this.#rate;
  }

  /** `good`, or else text that is nearly that, or of another kind, or nothing like it. */
  text(good: string): string {
    if (!this.spoils() && !this.spoils()) return good;
    const numbers = [...good.matchAll(/(?<![a-f\d])\d+/g)];
    const { index = 0, 0: digits = "" } = numbers.length > 0 ? this.pick(numbers) : {};
    return this.pick([
      () => good.slice(0, index) + this.pick(NUMBERS) + good.slice(index + digits.length),
      () => good.slice(0, this.below(good.length + 1)) + this.pick(TEXTS),
      () => this.pick(this.#known),
      () => this.pick([...TEXTS, ...NUMBERS]),
      () => this.#generate(fc.string, { unit: "binary" }),
    ])();
  }

  /** For a path or a query. */
  component(good: string): string {
    const text = this.text(good).toWellFormed();
    return /^%\w*$/.test(text) ? text : encodeURIComponent(text);
  }

  /** `fetch` sends a header's characters as bytes, and refuses control characters. */
  header(good: string): string {
    const bytes = Buffer.from(this.text(good)).toString("latin1");
    return bytes.replace(/[^ -~\x80-\xff]/g, " ");
  }

  /** `value` as JSON, with fields that are missing, repeated or of the wrong type. */
  json(value: Json): string {
    if (this.spoils()) {
      return this.pick([
        () => this.pick([...NUMBERS, ...STRUCTURES]),
        () => JSON.stringify(this.#generate(fc.jsonValue, { maxDepth: 2 })),
      ])();
    }
    if (typeof value === "string") return JSON.stringify(this.text(value));
    if (typeof value !== "object" || value === null) return JSON.stringify(value);
    const members = Object.entries(value)
      .filter(([, member]) => member !== undefined)
      .flatMap((entry) => Array(this.spoils() ? this.pick([0, 2]) : 1).fill(entry));
    if (Array.isArray(value)) return `[${members.map(([, member]) => this.json(member))}]`;
    const name = (key: string) => JSON.stringify(this.spoils() ? this.text(key) : key);
    return `{${members.map(([key, member]) => `${name(key)}:${this.json(member)}`)}}`;
  }

  /** The bytes of `json`, which may have been damaged on the way. */
  body(json: string): Buffer {
    const bytes = Buffer.from(json);
    if (!this.spoils()) return bytes;
    const at = this.below(bytes.length + 1);
    const rest = bytes.subarray(this.pick([at, at + 1, bytes.length]));
    return Buffer.concat([bytes.subarray(0, at), Buffer.of(this.below(256)), rest]);
  }
}

/** Runs `attempt` many times. The server has state, so a failure is not shrunk. */
export function forEachDraw(
  name: string,
  known: string[],
  attempt: (draw: Draw) => Promise<void>,
): Promise<void> {
  const seed = Buffer.from(name).reduce((sum, byte) => (sum * 31 + byte) | 0, SEED);
  const property = fc.property(fc.gen(), (generate) => attempt(new Draw(generate, known)));
  return fc.assert(property, { seed, numRuns: RUNS, endOnFailure: true });
}
