import { type ReactElement, type ReactNode, useEffect, useId, useRef } from "react";
import { Problem } from "./feedback.tsx";
import { type Fields, submitted } from "./form.tsx";

interface DialogProps {
  title: string;
  onClose(): void;
  /** Without it, the dialog only tells. */
  action?: {
    label: string;
    isDangerous?: boolean;
    isDisabled?: boolean;
    onSubmit(fields: Fields): void;
  };
  /** Of the request that the action makes. */
  state?: { isPending: boolean; error: Error | null };
  children?: ReactNode;
}

/** Open for as long as it is rendered. The browser keeps the focus inside it, and Escape closes it. */
export function Dialog({ title, onClose, action, state, children }: DialogProps): ReactElement {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, [dialog]);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form onSubmit={submitted((fields) => action?.onSubmit(fields))}>
        <h2 id={id}>{title}</h2>
        {children && <div className="stack dialog-body">{children}</div>}
        <Problem error={state?.error} />
        <div className="row end">
          <button type="button" onClick={onClose}>
            Close
          </button>
          {action && (
            <button
              type="submit"
              className={action.isDangerous ? "danger" : "primary"}
              disabled={action.isDisabled || state?.isPending}
            >
              {action.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
