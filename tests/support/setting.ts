import assert from "node:assert/strict";

/** A whole number from the environment. */
export function setting(name: string, otherwise: number): number {
  const text = process.env[name]?.trim() || `${otherwise}`;
  assert(/^\d+$/.test(text), `${name} must be a whole number, and is "${text}"`);
  return Number(text);
}
