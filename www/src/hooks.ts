import { type Inputs, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { CallOptions } from "stayline/client";
import { call } from "./agent.ts";

export interface Loaded<T> {
  value?: T;
  error?: Error;
  retry(): void;
}

/**
 * Runs `load` whenever `inputs` change, and stops it when they do again. What it gives or `show`s
 * stays until the next value comes, so a refresh never blanks the screen.
 */
export function useLoad<T>(
  load: (options: CallOptions, show: (value: T) => void) => Promise<T>,
  inputs: Inputs,
): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: Error }>({});
  const [tries, setTries] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `inputs` stand for `load`
  useLayoutEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    const show = (value: T): void => void (signal.aborted || setState({ value }));
    call((options) => load(options, show), signal).then(show, (error: Error) => {
      if (!signal.aborted) setState(({ value }) => ({ value, error }));
    });
    return () => stop.abort();
  }, [...inputs, tries]);
  return { ...state, retry: () => setTries(tries + 1) };
}

export interface Action {
  busy: boolean;
  error?: Error;
  run(work: (options: CallOptions) => Promise<unknown>): Promise<void>;
}

/** Something that a person starts. A second press while it runs does nothing. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const running = useRef(false);
  return {
    ...state,
    async run(work) {
      if (running.current) return;
      running.current = true;
      setState({ busy: true });
      try {
        await call(work);
        setState({ busy: false });
      } catch (error) {
        setState({ busy: false, error: error as Error });
      } finally {
        running.current = false;
      }
    },
  };
}

/** The time, to the second. */
export function useNow(): number {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

/** Whether the tab can be seen. */
export function useShown(): boolean {
  const [isShown, setShown] = useState(!document.hidden);
  useEffect(() => {
    const changed = (): void => setShown(!document.hidden);
    document.addEventListener("visibilitychange", changed);
    return () => document.removeEventListener("visibilitychange", changed);
  }, []);
  return isShown;
}
