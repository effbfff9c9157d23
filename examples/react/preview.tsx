import type { ReactNode } from "react";
import type { ChatData } from "stayline/chat";

type Props = ChatData["approval"] & { children: ReactNode };

/** What a call would do, from its `data-approval` part. The children are the model's arguments. */
export function Preview({ preview, changes, children }: Props): ReactNode {
  return (
    <>
      {changes?.map(({ of, name, before, after }) => (
        <p key={`${of} ${name}`}>
          {name || "This"} changed: <del>{before}</del> → <ins>{after}</ins>
        </p>
      ))}
      <dl>
        {preview?.facts.map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <details>
        <summary>The model's arguments</summary>
        {children}
      </details>
    </>
  );
}
