import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

// Dying of a signal would skip the exit handlers, and leave servers running.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

const cleanUps = new Set<() => void>();
process.once("exit", () => {
  for (const cleanUp of [...cleanUps].reverse()) cleanUp();
});

/** Runs `cleanUp` when this process ends, latest first. Gives a function that calls it off. */
export function atExit(cleanUp: () => void): () => void {
  cleanUps.add(cleanUp);
  return () => cleanUps.delete(cleanUp);
}

/** A folder that only this user can open, gone when this process is. */
export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "stayline-"));
  // A server that was just killed may still finish a write.
  atExit(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}
