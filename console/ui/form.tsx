import { cloneElement, type FormEvent, type ReactElement, type ReactNode, useEffect, useId } from "react";

export type Fields = Record<string, string | undefined>;
type Control = ReactElement<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean }>;

/** Labels the one control inside it. */
export function Field({
  label,
  hint,
  error,
  children,
}: {
  label: ReactNode;
  hint?: ReactNode;
  error?: string;
  children: Control;
}): ReactElement {
  const id = useId();
  useEffect(() => {
    if (error) document.getElementById(id)?.closest("form")?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [error, id]);
  const notes = [error && `${id}error`, hint && `${id}hint`].filter(Boolean).join(" ");
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": notes || undefined, ...(error && { "aria-invalid": true }) })}
      {error && (
        <small id={`${id}error`} className="field-error" role="alert">
          {error}
        </small>
      )}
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
