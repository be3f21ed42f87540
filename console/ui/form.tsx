import { cloneElement, type FormEvent, type ReactElement, type ReactNode, useId } from "react";

export type Fields = Record<string, string | undefined>;
type Control = ReactElement<{ id?: string; "aria-describedby"?: string }>;

/** Labels the one control inside it. */
export function Field({
  label,
  hint,
  children,
}: {
  label: ReactNode;
  hint?: ReactNode;
  children: Control;
}): ReactElement {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}hint` : undefined })}
      {hint && <small id={`${id}hint`}>{hint}</small>}
    </div>
  );
}

/** Handles a form's submit with its fields by name. */
export function submitted(handle: (fields: Fields) => void): (event: FormEvent<HTMLFormElement>) => void {
  return (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
  };
}

/** What was typed with commas or spaces between. */
export function wordsIn(text = ""): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
