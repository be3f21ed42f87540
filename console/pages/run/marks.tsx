import type { ReactNode } from "react";
import { triggerNodeId } from "../../../src/catalog/diagram.ts";
import { formatDuration } from "../../../src/expressions/duration.ts";
import type { Row } from "../../../src/service/runs/picture/shape.ts";
import type { NodeMark } from "../../graph/parts.tsx";
import { Status, type StatusName, toneOf } from "../../ui/status.tsx";
import { Took } from "../../ui/time.tsx";
import { countStatuses, type Picture, statusOf, timesOf } from "./picture.ts";

/** The first of these that any attempt has gives its node its colour. */
const BY_WEIGHT: StatusName[] = [
  "canceling",
  "running",
  "queued",
  "waiting",
  "lost",
  "failed",
  "handled",
  "canceled",
  "succeeded",
];
const UNREACHED: NodeMark = { isFaint: true, says: "not reached" };

export interface Marks {
  nodes: Map<string, NodeMark>;
  /** How often each edge was taken, by its index. */
  taken: number[];
  /** Where most is going on: at a token, or else at a failure. */
  focus: string | undefined;
}

/** `atMs` is the time of the replay that the rows are from. */
export function marksOf(picture: Picture, rows: Row[], atMs: number | undefined): Marks {
  const { nodes, edges } = picture.diagram;
  const taken = edges.map(() => 0);
  const byNode = nodes.map((): Row[] => []);
  for (const row of rows) {
    for (const edge of [row.via, row.out]) if (edge !== undefined) taken[edge] = (taken[edge] ?? 0) + 1;
    if (!row.part) byNode[row.node]?.push(row);
  }
  const entered = new Set(nodes.filter((_, index) => byNode[index]?.length).map(({ parent }) => parent));
  const marks = nodes.map(({ id, role }, index): [string, NodeMark] => {
    const own = byNode[index] ?? [];
    if (id === triggerNodeId(picture.run.trigger)) return [id, { tone: "good", says: "fired" }];
    if (own.length === 0) return [id, entered.has(id) ? {} : UNREACHED];
    const mark = markOf(picture, own, atMs);
    // A container's token is shown by those inside it.
    return [id, role === "container" ? { ...mark, tokens: 0 } : mark];
  });
  const busiest =
    rows.findLast(({ holds }) => holds) ??
    rows.findLast((row) => picture.run.status === "failed" && atMs === undefined && statusOf(row) === "failed");
  return { nodes: new Map(marks), taken, focus: nodes[busiest?.node ?? -1]?.id };
}

function markOf(picture: Picture, rows: Row[], atMs: number | undefined): NodeMark {
  // Work whose result was kept has been done only once.
  const takenOver = new Set(rows.map(({ keptFrom }) => keptFrom));
  const current = rows.filter(({ n, retried }) => !retried && !takenOver.has(n));
  const counted = current.length > 0 ? current : rows.slice(-1);
  const counts = countStatuses(counted);
  const statuses = BY_WEIGHT.filter((status) => counts.has(status));
  const [status = "succeeded"] = statuses;
  const [only] = counted;
  const mark = { tone: toneOf(status), tokens: rows.filter(({ holds }) => holds).length };
  if (only && counted.length === 1) {
    const note = (
      <>
        <Status status={status} /> {asideOf(picture, only, atMs)}
      </>
    );
    return { ...mark, note, says: status };
  }
  return {
    ...mark,
    note: statuses.map((each) => <Status key={each} status={each} count={counts.get(each)} />),
    says: statuses.map((each) => `${counts.get(each)} ${each}`).join(", "),
  };
}

function asideOf(picture: Picture, row: Row, atMs: number | undefined): ReactNode {
  const { items, retries, began, ended = atMs } = row;
  if (row.undone && atMs === undefined) return "undone";
  if (row.keptFrom) return "kept";
  // Beside "failed", a count of those that have ended would read as if they all had failed.
  if (items?.failed && row.ended !== undefined)
    return `${items.failed.toLocaleString("en")} of ${items.total.toLocaleString("en")} failed`;
  if (items) return `${(items.succeeded + items.failed).toLocaleString("en")} of ${items.total.toLocaleString("en")}`;
  if (retries) return `try ${retries + 1}`;
  if (began === undefined) return undefined;
  return ended === undefined ? <Took {...timesOf(picture, row)} /> : formatDuration(ended - began, "short");
}
