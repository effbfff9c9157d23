import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the components which show it. */
export class Store<T> {
  readonly #listeners = new Set<(value: T) => void>();
  #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Gives a function that stops the listening. */
  listen(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setValue] = useState(store.value);
  useLayoutEffect(() => {
    // It may have changed since the render, in another effect.
    setValue(store.value);
    return store.listen(setValue);
  }, [store]);
  return store.value;
}
