/** Runs `work` one at a time. Calls that wait with the same argument share one run. */
export function serial<Given>(work: (given: Given) => Promise<void>) {
  let running: Promise<unknown> = Promise.resolve();
  const waiting = new Map<Given, Promise<void>>();
  return (given: Given): Promise<void> => {
    const shared = waiting.get(given);
    if (shared) return shared;
    const next = running.then(() => {
      waiting.delete(given);
      return work(given);
    });
    waiting.set(given, next);
    running = next.catch(() => {});
    return next;
  };
}
