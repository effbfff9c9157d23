import type { ReactNode } from "react";

interface Props {
  label: string;
  action: string;
  onSubmit(text: string): void;
}

/** A form of one line. */
export function Line({ label, action, onSubmit }: Props): ReactNode {
  return (
    <form action={(form) => onSubmit(String(form.get("text")).trim())}>
      <input name="text" aria-label={label} placeholder={label} autoComplete="off" required />
      <button type="submit">{action}</button>
    </form>
  );
}
