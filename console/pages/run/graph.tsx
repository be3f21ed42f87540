import { type ReactElement, useEffect, useEffectEvent, useMemo, useState } from "react";
import { DiagramView } from "../../graph/diagram-view.tsx";
import { marksOf } from "./marks.tsx";
import { type Picture, rowsAt } from "./picture.ts";
import { Replay } from "./replay.tsx";
import { useView } from "./view.ts";

/** Browsers refuse a page that changes its URL as often as a slider moves. */
const SETTLE_MS = 300;
const KINDS = { succeeded: "succeeded", failed: "failed", completed: "either way", finally: "finally or undo" };

export function RunGraph({ picture, task }: { picture: Picture; task: string | undefined }): ReactElement {
  const { view, show } = useView();
  const [atMs, setAtMs] = useState(/^-?\d+$/.test(view.at ?? "") ? Number(view.at) : undefined);
  const keep = useEffectEvent((at: string | undefined) => at !== view.at && show({ at }));
  useEffect(() => {
    const timer = setTimeout(() => keep(atMs?.toString()), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [atMs]);
  const marks = useMemo(
    () => marksOf(picture, atMs === undefined ? picture.rows : rowsAt(picture.rows, atMs), atMs),
    [picture, atMs],
  );
  // Choosing a node in view must not move it from under the pointer, so only a link's choice is framed.
  const [linked] = useState(task);
  const kinds = Object.entries(KINDS).filter(([kind]) => picture.diagram.edges.some(({ on }) => on === kind));
  return (
    <div className="card flush run-graph">
      <DiagramView
        diagram={picture.diagram}
        label="The run's graph"
        markNode={({ id }) => marks.nodes.get(id)}
        markEdge={(_, index) => ({ taken: marks.taken[index] })}
        chosen={task === undefined ? undefined : { node: task }}
        focus={linked ?? marks.focus}
        onChoose={(choice) =>
          show({
            task: choice && "node" in choice ? choice.node : undefined,
            attempt: undefined,
            status: undefined,
            page: undefined,
          })
        }
      />
      <ul className="diagram legend" aria-label="Legend">
        {kinds.map(([kind, words]) => (
          <Sample key={kind} className={`on-${kind} taken`} words={words} />
        ))}
        <Sample className="untaken" words="not taken" />
        <li>
          <span className="legend-token" /> token
        </li>
      </ul>
      <Replay picture={picture} atMs={atMs} onMove={setAtMs} />
    </div>
  );
}

function Sample({ className, words }: { className: string; words: string }): ReactElement {
  return (
    <li>
      <svg width="24" height="6" aria-hidden="true">
        <path d="M0,3H24" className={`edge ${className}`} />
      </svg>
      {words}
    </li>
  );
}
