import { ArrowLeft, X } from "lucide-react";
import { type ReactElement, useEffect, useRef } from "react";
import { Link } from "wouter";
import type { DiagramNode } from "../../../src/catalog/diagram.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import { Status } from "../../ui/status.tsx";
import { Took } from "../../ui/time.tsx";
import { AttemptView } from "./attempt.tsx";
import { PagedRows } from "./paging.tsx";
import { itemRows, nameOf, type Picture, placeOf, statusOf, timesOf, triesBefore } from "./picture.ts";
import { RetryTask } from "./retry.tsx";
import { useView } from "./view.ts";

interface PanelProps {
  picture: Picture;
  node: DiagramNode | undefined;
  row: Row | undefined;
}

/** The chosen task: its one attempt, or a list of its many. A container also lists what ran inside it. */
export function TaskPanel({ picture, node, row: chosen }: PanelProps): ReactElement {
  const { view, hrefOf } = useView();
  const { nodes } = picture.diagram;
  const place = node ? nodes.indexOf(node) : Number.NaN;
  const own = picture.rows.filter((row) => row.node === place);
  const row = chosen ?? (own.length === 1 ? own[0] : undefined);
  const isList = view.tab !== "timeline";
  const inner =
    isList && !chosen && row && node ? picture.rows.filter((each) => nodes[each.node]?.parent === node.id) : [];
  const back =
    chosen && isList && nodes.find(({ id }) => id === (view.task ?? (own.length > 1 ? node?.id : undefined)));
  const earlier = row ? triesBefore(picture, row) : [];
  const title = row ? nameOf(picture, row) : node?.name;
  const box = useRef<HTMLElement>(null);
  const choice = view.attempt ?? view.task;
  useEffect(() => {
    if (choice === undefined) return;
    box.current?.scrollTo(0, 0);
    // On a phone it is below the graph, where nobody would see it open.
    box.current?.firstElementChild?.scrollIntoView({ block: "nearest" });
  }, [choice]);
  return (
    <aside ref={box} className="card run-panel stack" aria-label="The chosen task">
      <div className="panel-head">
        {back && (
          <Link
            className="button quiet"
            replace
            aria-label={`Back to ${back.name}`}
            href={hrefOf({ task: back.id, attempt: undefined })}
          >
            <ArrowLeft aria-hidden />
          </Link>
        )}
        <div>
          <h2>{title}</h2>
          <small>{[node?.kind, node?.detail].filter(Boolean).join(" · ")}</small>
        </div>
        <Link
          className="button quiet"
          replace
          aria-label="Close the task"
          href={hrefOf({ task: undefined, attempt: undefined })}
        >
          <X aria-hidden />
        </Link>
      </div>
      {node && <RetryTask picture={picture} node={node} row={row} />}
      {row && (
        <AttemptView key={row.n} picture={picture} row={row}>
          {inner.length > 0 && (
            <AttemptList picture={picture} rows={row.items ? itemRows(inner) : withoutOldTries(inner)} />
          )}
        </AttemptView>
      )}
      {earlier.length > 0 && (
        <section className="part">
          <h3>Earlier tries</h3>
          <AttemptLinks picture={picture} rows={earlier} label="Earlier tries" />
        </section>
      )}
      {!row && own.length > 0 && (
        <AttemptList picture={picture} rows={own[0]?.item === undefined ? own : withoutOldTries(own)} />
      )}
      {!row && own.length === 0 && node && <p className="muted">{wordsFor(picture, node)}</p>}
    </aside>
  );
}

function wordsFor({ run }: Picture, { id, role, kind }: DiagramNode): string {
  if (role === "trigger")
    return id.endsWith(`>${run.trigger}`) ? "This trigger started the run." : "Another trigger started the run.";
  if (kind === "finally") return "The tasks in it run last, however the work ends.";
  if (kind === "undo") return "The tasks in it take their task back, if the run or a group or item around it fails.";
  return run.endedAt ? "No token reached this task." : "No token has reached this task yet.";
}

/** An item counts once, however often it was tried. Its last try leads to the others. */
function withoutOldTries(rows: Row[]): Row[] {
  const replaced = new Set(rows.map(({ replaces }) => replaces));
  return rows.filter(({ n }) => !replaced.has(n));
}

function AttemptList({ picture, rows }: { picture: Picture; rows: Row[] }): ReactElement {
  return <PagedRows rows={rows}>{(page) => <AttemptLinks picture={picture} rows={page} label="Attempts" />}</PagedRows>;
}

function AttemptLinks({ picture, rows, label }: { picture: Picture; rows: Row[]; label: string }): ReactElement {
  const { hrefOf } = useView();
  return (
    <ol className="bare attempts" aria-label={label}>
      {rows.map((row) => (
        <li key={row.n}>
          <Link replace href={hrefOf({ attempt: String(row.n) })}>
            <span className="clip" title={row.value}>
              <b>{nameOf(picture, row)}</b> <small>{placeOf(picture, row)}</small>
            </span>
            <small>
              <Took {...timesOf(picture, row)} />
            </small>
            <Status status={statusOf(row)} />
          </Link>
        </li>
      ))}
    </ol>
  );
}
