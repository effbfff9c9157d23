/** Throws at a key that is not `known`: a misspelt `approval` must not leave a tool unguarded. */
export function refuseUnknown(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new TypeError(`${unknown} is not an option; the options are ${known.join(", ")}`);
  }
}

export function demand(condition: unknown, remedy: string): asserts condition {
  if (!condition) throw new TypeError(remedy);
}
