import { type Inputs, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, isTransient, type Options, reconnecting } from "./agent.ts";
import { recall, remember } from "./memory.ts";
import { pause } from "./pause.ts";
import { credentials } from "./token.ts";

const RETRY_MS = 5000;

export interface Loaded<T> {
  value?: T;
  error?: Error;
  retry(): void;
}

/**
 * Runs `load` whenever `inputs` change, and stops it when they do again. What it gives or `show`s
 * stays until the next value comes, so a refresh never blanks the screen. So does an error,
 * and after one that may pass, `load` runs again by itself.
 */
export function useLoad<T>(
  load: (options: Options, show: (value: T) => void) => Promise<T>,
  inputs: Inputs,
): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: Error }>({});
  const [tries, setTries] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `inputs` stand for `load`
  useLayoutEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    const show = (value: T): void => void (signal.aborted || setState({ value }));
    call((options) => load(options, show), signal).then(show, async (error: Error) => {
      if (signal.aborted) return;
      setState(({ value }) => ({ value, error }));
      if (!isTransient(error)) return;
      await pause(RETRY_MS, signal);
      if (!signal.aborted) setTries(tries + 1);
    });
    return () => stop.abort();
  }, [...inputs, tries]);
  return { ...state, retry: () => setTries(tries + 1) };
}

export interface Action {
  busy: boolean;
  error?: Error;
  run(work: (options: Options) => Promise<unknown>): Promise<void>;
  cancel(): void;
  clearError(): void;
}

const CANCELED = "You canceled that. If it had already reached the agent, it stands.";

/**
 * A request that the user starts. A second press while it runs does nothing. Signing out aborts it,
 * and it is not retried once its screen is gone, since no one could then cancel it.
 */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const running = useRef<AbortController>(undefined);
  const cancel = (): void => running.current?.abort();
  const isGone = useRef(false);
  useLayoutEffect(
    () => () => {
      isGone.current = true;
      if (reconnecting.value > 0) running.current?.abort();
    },
    [],
  );
  return {
    ...state,
    cancel,
    clearError: () => setState((old) => (old.error ? { busy: old.busy } : old)),
    async run(work) {
      if (running.current) return;
      running.current = new AbortController();
      const { signal } = running.current;
      const listeners = [
        credentials.listen(cancel),
        reconnecting.listen((waiting) => waiting > 0 && isGone.current && cancel()),
      ];
      setState({ busy: true });
      try {
        await call(work, signal);
        setState({ busy: false });
      } catch (error) {
        setState({ busy: false, error: signal.aborted ? new Error(CANCELED) : (error as Error) });
      } finally {
        running.current = undefined;
        for (const stop of listeners) stop();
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

/** Counts the user's returns to the window, for reading again what no stream tells of. */
export function useReturns(): number {
  const [returns, setReturns] = useState(0);
  useLayoutEffect(() => {
    const stop = new AbortController();
    void pause(Infinity, stop.signal).then(() => stop.signal.aborted || setReturns(returns + 1));
    return () => stop.abort();
  }, [returns]);
  return returns;
}

/** Text that is being typed. It outlasts its screen and a reload, but not the sign-in. */
export function useDraft(key: string): [text: string, write: (text: string) => void] {
  const [text, setText] = useState(() => recall(key));
  function write(value: string): void {
    setText(value);
    remember(key, value);
  }
  return [text, write];
}
