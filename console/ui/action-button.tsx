import { type ReactElement, type ReactNode, useEffect, useRef, useState } from "react";
import { useAction } from "../api/queries.ts";
import { Dialog } from "./dialog.tsx";
import type { Fields } from "./form.tsx";
import { announceRefusal } from "./refusals.tsx";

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

/** A button that asks in a dialog before it acts. The dialog keeps the props that it was opened with, while the page moves on. */
export function ActionButton<T>(props: ActionButtonProps<T>): ReactElement {
  const { label, title, className = "small" } = props;
  const [opened, setOpened] = useState<ActionButtonProps<T>>();
  return (
    <>
      <button type="button" className={className} aria-label={title} onClick={() => setOpened(props)}>
        {label}
      </button>
      {opened && <ActionDialog {...opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function ActionDialog<T>(props: ActionButtonProps<T> & { onClose(): void }): ReactElement {
  const { label, title, confirm = label, isDangerous, act, tell, onClose, children } = props;
  const lastRequest = useRef<Promise<T>>(undefined);
  const action = useAction((fields: Fields) => {
    lastRequest.current = act(fields);
    return lastRequest.current;
  });
  // The change that causes a refusal may also take this dialog's row away, which would look like success.
  useEffect(
    () => () =>
      void lastRequest.current?.catch((error: Error) => announceRefusal(`"${title}" was not done. ${error.message}`)),
    [title],
  );
  function close(): void {
    lastRequest.current = undefined;
    onClose();
  }
  const onSubmit = (fields: Fields): void => action.mutate(fields, { onSuccess: tell ? undefined : close });
  const told = action.isSuccess && tell?.(action.data);
  return (
    <Dialog
      title={title}
      onClose={close}
      state={action}
      action={told ? undefined : { label: confirm, isDangerous, onSubmit }}
    >
      {told || children}
    </Dialog>
  );
}
