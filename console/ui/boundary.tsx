import { Component, type ReactNode } from "react";
import { Page } from "./page.tsx";

type Props = { resetKey: string; children: ReactNode };
type State = { resetKey: string; hasFailed: boolean };

/** A page's code may fail to load, as when the server is away or has been upgraded. */
export class Boundary extends Component<Props, State> {
  override state: State = { resetKey: this.props.resetKey, hasFailed: false };

  static getDerivedStateFromError(): Partial<State> {
    return { hasFailed: true };
  }

  static getDerivedStateFromProps({ resetKey }: Props, state: State): State | null {
    return resetKey === state.resetKey ? null : { resetKey, hasFailed: false };
  }

  override render(): ReactNode {
    if (!this.state.hasFailed) return this.props.children;
    const reload = (
      <button type="button" className="primary" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <Page
        title="This page could not be shown"
        about="The server may be away, or may have been upgraded."
        actions={reload}
      />
    );
  }
}
