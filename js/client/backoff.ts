import { StaylineError } from "../shared/error.ts";
import { retryAfterMs } from "./failure.ts";
import type { CallOptions, RetryOptions } from "./options.ts";

/** Counts one call's consecutive failures, and waits between its retries. */
export class Backoff {
  readonly #retry: RetryOptions;
  readonly #options: CallOptions;
  #failures = 0;
  #reconnecting = false;

  constructor(retry: RetryOptions, options: CallOptions) {
    this.#retry = retry;
    this.#options = options;
  }

  /** Waits to try again. Throws `error` if it is not retryable, or the attempts have run out. */
  async after(error: unknown, isRetryable: (error: StaylineError) => boolean): Promise<void> {
    const { attempts, maxMs } = this.#retry;
    const { signal, onConnection } = this.#options;
    signal?.throwIfAborted();
    const attempt = ++this.#failures;
    if (!(error instanceof StaylineError && isRetryable(error)) || attempt >= attempts) throw error;
    const askedMs = retryAfterMs.get(error) ?? 0;
    const delayMs = Math.min(askedMs + delayAfter(attempt, this.#retry), maxMs);
    this.#reconnecting = true;
    onConnection?.({ state: "reconnecting", attempt, delayMs, error });
    await sleep(delayMs, signal);
  }

  connected(): void {
    if (this.#reconnecting) this.#options.onConnection?.({ state: "connected" });
    this.#reconnecting = false;
  }

  /** Call this on data, not on connecting: a stream that always breaks must run out of tries. */
  progressed(): void {
    this.#failures = 0;
  }
}

/** Exponential backoff, with jitter so that clients cut off by a deploy do not return at once. */
export function delayAfter(failures: number, { minMs, maxMs }: RetryOptions): number {
  return Math.min(minMs * 2 ** (failures - 1), maxMs) * (1 - Math.random() / 2);
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
