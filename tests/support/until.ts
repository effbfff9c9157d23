import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | 0 | "" | null | undefined;

/** Polls until `condition` gives something truthy, and returns that. A throw is not retried. */
export async function until<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 10_000, everyMs = 20 } = {},
): Promise<T> {
  // Made here so that its stack names the caller.
  const late = new Error(`Not true after ${timeoutMs} ms: ${condition}`);
  const deadline = performance.now() + timeoutMs;
  const expiry = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => expiry.resolve(undefined), timeoutMs);
  try {
    while (performance.now() < deadline) {
      const value = await Promise.race([condition(), expiry.promise]);
      if (value) return value;
      await sleep(everyMs);
    }
    throw late;
  } finally {
    clearTimeout(timer);
  }
}
