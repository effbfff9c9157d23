/** Waits `ms`, or until the user returns to the window. A hidden tab waits until it is shown. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const over = new AbortController();
    const end = (): void => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const endIfShown = (): void => void (document.hidden || end());
    const timer = ms < Infinity ? setTimeout(endIfShown, ms) : undefined;
    addEventListener("focus", end, { signal: over.signal });
    document.addEventListener("visibilitychange", endIfShown, { signal: over.signal });
    signal?.addEventListener("abort", end, { signal: over.signal });
  });
}
