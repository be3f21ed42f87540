import { type ReactElement, useState } from "react";
import type { RunSummary } from "../../../src/service/runs/run-json.ts";
import { shortId } from "../../ui/run-link.tsx";
import { ACTS, Bulk, fits, type Verb } from "./bulk.tsx";
import { RunTable } from "./run-table.tsx";

interface ChoosableProps {
  runs: RunSummary[];
  chosen: ReadonlySet<string>;
  onChoose(ids: ReadonlySet<string>): void;
}

export function ChoosableRuns({ runs, chosen, onChoose }: ChoosableProps): ReactElement {
  const count = runs.filter(({ id }) => chosen.has(id)).length;
  function toggle(id: string): void {
    const next = new Set(chosen);
    if (!next.delete(id)) next.add(id);
    onChoose(next);
  }
  const all = (
    <input
      type="checkbox"
      aria-label="Choose all on this page"
      checked={count === runs.length}
      ref={(box) => {
        if (box) box.indeterminate = count > 0 && count < runs.length;
      }}
      onChange={({ target }) => onChoose(new Set(target.checked ? runs.map(({ id }) => id) : []))}
    />
  );
  const one = ({ id, flow }: RunSummary): ReactElement => (
    <input
      type="checkbox"
      aria-label={`Choose ${flow} ${shortId(id)}`}
      checked={chosen.has(id)}
      onChange={() => toggle(id)}
    />
  );
  return <RunTable runs={runs} first={{ head: all, className: "run-choice", cell: one }} />;
}

export function BulkBar({ runs, onDone }: { runs: RunSummary[]; onDone(): void }): ReactElement {
  // The dialog keeps the runs that it was opened for, while the list behind it moves on.
  const [asked, setAsked] = useState<{ verb: Verb; runs: RunSummary[] }>();
  return (
    <div className="bulk-bar row">
      <span className={runs.length > 0 ? undefined : "muted"} role="status">
        {runs.length > 0 ? `${runs.length} chosen` : "Choose runs to act on"}
      </span>
      {(Object.keys(ACTS) as Verb[]).map((verb) => {
        const { label, icon: Icon } = ACTS[verb];
        return (
          <button
            key={verb}
            type="button"
            className="small"
            disabled={!runs.some((run) => fits(verb, run))}
            onClick={() => setAsked({ verb, runs })}
          >
            <Icon aria-hidden /> {label}
          </button>
        );
      })}
      {asked && (
        <Bulk
          {...asked}
          onClose={(hasActed) => {
            setAsked(undefined);
            if (hasActed) onDone();
          }}
        />
      )}
    </div>
  );
}
