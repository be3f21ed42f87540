import { CircleCheck, Unplug } from "lucide-react";
import { type ReactElement, useCallback, useEffect } from "react";
import { Badge } from "../../ui/status.tsx";
import { goTo, showMistakes } from "./editor.ts";
import { MistakeList, Tally } from "./mistakes.tsx";
import type { Editor } from "./use-editor.ts";
import type { Checked } from "./use-review.ts";

const MAX_LISTED = 100;

export function TextPane({ editor: { view }, checked }: { editor: Editor; checked: Checked }): ReactElement {
  const { found, isCurrent, error } = checked;
  const mistakes = found?.problems ?? [];
  const mount = useCallback((host: HTMLElement | null) => void host?.append(view.dom), [view]);
  useEffect(() => {
    if (isCurrent) showMistakes(view, found?.problems ?? []);
  }, [view, found, isCurrent]);
  return (
    <div className="text-pane">
      <div className="text" ref={mount} />
      <section className="checks" aria-label="Checks" aria-busy={!isCurrent && !error}>
        <div className="row" role="status">
          {error ? (
            <>
              <Badge icon={Unplug}>Not checked</Badge>
              <small>{error.message}</small>
            </>
          ) : mistakes.length > 0 ? (
            <Tally mistakes={mistakes} />
          ) : (
            found && (
              <Badge tone="good" icon={CircleCheck}>
                No mistakes
              </Badge>
            )
          )}
        </div>
        {mistakes.length > 0 && (
          <MistakeList mistakes={mistakes.slice(0, MAX_LISTED)} onPick={(mistake) => goTo(view, mistake)} />
        )}
      </section>
    </div>
  );
}
