import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { go, type Route, type Screen } from "../route.ts";

interface Props {
  route: Route;
  label: string;
  placeholder: string;
  /** More fields. Each is kept in the address under its `name`. */
  children?: ComponentChildren;
  /** What every search adds to the address. */
  always?: Route["query"];
}

/** A search whose fields are the address's query, so that it outlasts a reload and can be shared. */
export function Search({ route, label, placeholder, children, always }: Props): VNode {
  const form = useRef<HTMLFormElement>(null);
  const fields = () => [...(form.current?.querySelectorAll<HTMLInputElement>("[name]") ?? [])];
  // biome-ignore lint/correctness/useExhaustiveDependencies: `fields` reads only the ref
  useLayoutEffect(() => {
    for (const field of fields()) field.value = route.query[field.name] ?? "";
  }, [route]);

  function submit(event: Event): void {
    event.preventDefault();
    const given = Object.fromEntries(fields().map(({ name, value }) => [name, value.trim()]));
    go(route.screen as Screen, route.id, { ...given, ...always });
  }

  return (
    <search>
      <form ref={form} class="stack" onSubmit={submit}>
        <div class="controls search">
          <label>
            {label}
            <input type="search" name="search" placeholder={placeholder} />
          </label>
          <button type="submit" class="primary">
            Search
          </button>
        </div>
        {children}
      </form>
    </search>
  );
}
