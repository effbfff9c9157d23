import type { ComponentChildren, VNode } from "preact";

interface Props {
  title: string;
  about: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, about, children }: Props): VNode {
  return (
    <div class="page">
      <header>
        <h1>{title}</h1>
        <p class="hint">{about}</p>
      </header>
      {children}
    </div>
  );
}

/** One row of a `<dl class="facts">`, unless there is nothing to say. */
export function Fact(props: { name: string; children: ComponentChildren }): VNode | null {
  if (!props.children) return null;
  return (
    <div>
      <dt>{props.name}</dt>
      <dd>{props.children}</dd>
    </div>
  );
}
