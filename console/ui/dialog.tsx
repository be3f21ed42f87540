import { type ReactElement, type ReactNode, useEffect, useId, useRef } from "react";
import { Problem } from "./feedback.tsx";
import { type Fields, submitted } from "./form.tsx";
import { SINGLE_PRESS } from "./single-press.ts";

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
  /** For a request that can be stopped midway. */
  onStop?(): void;
  children?: ReactNode;
}

/**
 * Open for as long as it is rendered. The browser keeps the focus inside it, and Escape closes it. While its request is
 * under way it stays, so that the outcome is seen.
 */
export function Dialog({ title, onClose, action, state, onStop, children }: DialogProps): ReactElement {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, [dialog]);
  function leave(): void {
    if (!state?.isPending) onClose();
    else {
      // A browser does not let a page refuse every Escape.
      if (!dialog.current?.open) dialog.current?.showModal();
      onStop?.();
    }
  }
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={leave}>
      <form onSubmit={submitted((fields) => action?.onSubmit(fields))} {...SINGLE_PRESS}>
        <h2 id={id}>{title}</h2>
        {children && <div className="stack dialog-body">{children}</div>}
        <Problem error={state?.error} />
        <div className="row end">
          <button type="button" disabled={state?.isPending && !onStop} onClick={leave}>
            {state?.isPending && onStop ? "Stop" : "Close"}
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
