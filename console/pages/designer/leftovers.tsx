import { X } from "lucide-react";
import type { ReactElement } from "react";
import { Dependents } from "../flows/dependents.tsx";
import type { Mistake } from "./editor.ts";
import type { Leftovers } from "./flow/rename.ts";
import { MistakeList } from "./mistakes.tsx";

interface LeftoversProps {
  leftovers: Leftovers[];
  /** The saved flow that is being edited. */
  flow: string | undefined;
  onPick(mistake: Mistake): void;
  onClose(): void;
}

/** What renames leave for their author to look at. */
export function LeftoversNote({ leftovers, flow, onPick, onClose }: LeftoversProps): ReactElement | null {
  const unclear = leftovers.filter(({ lines }) => lines.length > 0);
  const known = leftovers.flatMap(({ old, isPublic }) => (isPublic && flow !== undefined ? old : []));
  if (unclear.length === 0 && known.length === 0) return null;
  return (
    <section className="canvas-note leftovers warn" role="alert" aria-label="Left by renaming">
      <div className="stack">
        {unclear.map(({ old, lines }) => (
          <div key={old}>
            These may still depend on the name <code>{old}</code>. Check them:
            <MistakeList mistakes={lines.map(mistakeOf)} onPick={onPick} />
          </div>
        ))}
        {flow !== undefined && known.length > 0 && (
          <div>
            Whatever uses <code>{known.join(", ")}</code> from outside this flow must change too.
            <Dependents name={flow} />
          </div>
        )}
      </div>
      <button type="button" className="small quiet" aria-label="Dismiss" onClick={onClose}>
        <X aria-hidden />
      </button>
    </section>
  );
}

function mistakeOf({ line, code }: Leftovers["lines"][number]): Mistake {
  return { severity: "warning", code: "rename", message: code, line, column: 1 };
}
