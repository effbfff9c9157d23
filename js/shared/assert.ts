/** Throws at a key that is not `known`: a misspelt `approval` must not leave a tool unguarded. */
export function refuseUnknown(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new TypeError(`${unknown} is not an option; the options are ${known.join(", ")}`);
  }
}

/** The same, for what a rule or a tool gives: an ignored `approvers: 2` would let one person pay. */
export function refuseUnknownIn(what: string, given: object, known: readonly string[]): void {
  for (const [key, value] of Object.entries(given)) {
    assert(
      value === undefined || known.includes(key),
      `${what} has no field "${key}"; it takes only ${known.join(", ")}`,
    );
  }
}

export function wholeNumber(what: string, given: unknown): number {
  assert(
    Number.isSafeInteger(given) && (given as number) >= 0,
    `${what} must be a whole number that is not negative`,
  );
  return given as number;
}

export function assert(condition: unknown, remedy: string): asserts condition {
  if (!condition) throw new TypeError(remedy);
}

/** Checks a request here, since wasm reads it unchecked and a throw there would go uncaught. */
export function asRequest(given: Request): Request {
  assert(
    typeof given?.url === "string" && typeof given.headers?.get === "function",
    "fetch takes a Request. In Hono, pass c.req.raw.",
  );
  return given;
}
