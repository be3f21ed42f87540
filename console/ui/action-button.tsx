import { type ReactElement, type ReactNode, useState } from "react";
import { useAction } from "../api/queries.ts";
import { Dialog } from "./dialog.tsx";
import type { Fields } from "./form.tsx";

interface ActionButtonProps<T> {
  label: string;
  /** Of the dialog, and the button's name for a screen reader. It should begin with the label. */
  title: string;
  /** The dialog's own button, if it is not the label. */
  confirm?: string;
  className?: string;
  isDangerous?: boolean;
  act(fields: Fields): Promise<T>;
  /** Keeps the dialog open to show the answer. */
  tell?(answer: T): ReactNode;
  children?: ReactNode;
}

/** A button that asks in a dialog before it acts. */
export function ActionButton<T>(props: ActionButtonProps<T>): ReactElement {
  const { label, title, confirm = label, className = "small", isDangerous, act, tell, children } = props;
  const [isOpen, setOpen] = useState(false);
  const action = useAction(act);
  function close(): void {
    setOpen(false);
    action.reset();
  }
  const onSubmit = (fields: Fields): void => action.mutate(fields, { onSuccess: tell ? undefined : close });
  const told = action.isSuccess && tell?.(action.data);
  return (
    <>
      <button type="button" className={className} aria-label={title} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog
          title={title}
          onClose={close}
          state={action}
          action={told ? undefined : { label: confirm, isDangerous, onSubmit }}
        >
          {told || children}
        </Dialog>
      )}
    </>
  );
}
