import { type ReactElement, type ReactNode, useEffect, useRef } from "react";
import { Field } from "./form.tsx";

/** A key or token, selected so that it can be copied. The clipboard's API is missing without TLS. */
export function ShownOnce({ label, value, hint }: { label: string; value: string; hint: ReactNode }): ReactElement {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);
  return (
    <Field label={label} hint={hint}>
      <textarea ref={box} className="mono" rows={3} readOnly value={value} onFocus={({ target }) => target.select()} />
    </Field>
  );
}
