import { type Diagram, triggerNodeId } from "../../../catalog/diagram.ts";
import type { Dialect } from "../../../catalog/dialect.ts";
import { calledNamespace } from "../../../engine/kinds/call.ts";
import { itemsOf } from "../../../engine/kinds/containers.ts";
import { versionOf } from "../../../engine/migration.ts";
import type { Attempt, RunHead } from "../../../engine/run.ts";
import { stringifyJson } from "../../../expressions/json.ts";
import { shown } from "../../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../../runtime/snapshot.ts";
import type { Needs } from "../../needs.ts";
import { isEach, isHandled, itemCounts, itemOf, runSummary } from "../run-json.ts";
import type { PictureChange, Row } from "./shape.ts";
import { ranksTaken, type Way, Ways } from "./ways.ts";

const VALUE_LENGTH = 80;

/** A token that may have taken any of several edges. Only the journal knows which. */
type Doubt = { row: Row; key: "via" | "out"; from: number; ways: Way[] };

export type Sketch = Omit<PictureChange, "more"> & { doubts: Doubt[] };

/** Tells one reader what it has not yet seen of a run, under one definition. */
export class PictureBuilder {
  readonly definition: string;
  private readonly originMs: number;
  private readonly ways: Ways;
  private readonly places: Map<string | undefined, number>;
  /** A step replaces the attempts that it changes, so one in here has not changed. A run read anew is told again. */
  private readonly told = new WeakSet<Attempt>();
  private readonly numbers = new Set<number>();
  private hasStarted = false;

  static async open({ definitions }: Needs, head: RunHead): Promise<PictureBuilder> {
    const dialect = definitions.dialect(head.dialect);
    const text = await definitions.text(head.definition);
    return new PictureBuilder(head, dialect, (await dialect.draw?.(text)) ?? { nodes: [], edges: [] });
  }

  private constructor(
    { definition, createdAt }: RunHead,
    private readonly dialect: Dialect,
    private readonly diagram: Diagram,
  ) {
    this.definition = definition;
    this.originMs = createdAt;
    this.ways = new Ways(diagram);
    this.places = new Map(diagram.nodes.map(({ id }, index) => [id, index]));
  }

  sketch(live: RunSnapshot): Sketch {
    const { run, loaded } = live;
    const { input: _input, output: _output, ...summary } = runSummary(run.head, live.graph);
    const { dialect, startedBy = null } = run.head;
    const changed = run.allAttempts().filter((attempt) => !this.told.has(attempt));
    if (!this.hasStarted) for (const attempt of changed) this.drawIfReplaced(run.head, attempt);
    const doubts: Doubt[] = [];
    const sketch: Sketch = {
      start: this.hasStarted ? undefined : { diagram: this.diagram, originMs: this.originMs },
      run: { ...summary, dialect, startedBy, revision: loaded.version, logCount: loaded.logCount },
      rows: changed.map((attempt) => this.rowOf(live, attempt, doubts)),
      gone: run.head.forgotten ? [...this.numbers].filter((n) => !run.attempt(n)) : [],
      doubts,
    };
    this.hasStarted = true;
    for (const n of sketch.gone) this.numbers.delete(n);
    for (const attempt of changed) {
      this.told.add(attempt);
      this.numbers.add(attempt.seq);
    }
    return sketch;
  }

  /** A task that a migration has left behind gets a node beside the others, with no edges. */
  private drawIfReplaced(head: RunHead, attempt: Attempt): void {
    const id = replacedId(attempt);
    if (id === undefined || this.places.has(id)) return;
    const [name, kind] = [`${attempt.task} (version ${versionOf(head, attempt)})`, attempt.replaced?.type ?? ""];
    this.places.set(id, this.diagram.nodes.push({ id, name, role: "task", kind }) - 1);
  }

  private rowOf(live: RunSnapshot, attempt: Attempt, doubts: Doubt[]): Row {
    const { run, graph } = live;
    const { seq, task, status, token, exit } = attempt;
    const idOf = (of: Attempt | undefined): string | undefined =>
      of && (replacedId(of) ?? this.dialect.nodeIdOf?.(live, of));
    const offset = (atMs: number | undefined): number | undefined => atMs && atMs - this.originMs;
    const id = idOf(attempt);
    const node = this.places.get(id) ?? -1;
    const round = token.parent > 0 ? token.index : undefined;
    const [item, before] = [itemOf(attempt, run, graph), run.attempt(attempt.from)];
    const row: Row = {
      n: seq,
      node,
      name: task === this.diagram.nodes[node]?.name ? undefined : task,
      status,
      made: attempt.createdAt - this.originMs,
      began: offset(attempt.startedAt),
      ended: offset(attempt.endedAt),
      item: graph.explainer?.isEach ? item?.index : round,
      value: item && itemText(run.head, item.each, item.index),
      replaces: before?.exit === "retried" && before.task === task ? before.seq : undefined,
      gaps: attempt.gaps?.map((gap) => ({ ...gap, from: gap.from - this.originMs, to: gap.to - this.originMs })),
      items: isEach(attempt, run, graph) ? itemCounts(attempt) : undefined,
      retries: attempt.retries || undefined,
      child: calledNamespace(attempt) ? undefined : attempt.child,
      holds: exit === undefined || undefined,
      retried: exit === "retried" || undefined,
      handled: isHandled(attempt, run, graph) || undefined,
      undone: attempt.undo?.state === "done" || undefined,
      keptFrom: attempt.keptFrom,
      lost: attempt.cause === "lost" || undefined,
      asks: graph.explainer?.approvalRequest?.(attempt) && true,
      part: idOf(run.attempt(token.parent)) === id || undefined,
    };
    if (id === undefined) return row;

    const settle = (key: Doubt["key"], from: Attempt | undefined, ways: Way[]): void => {
      const chosen = from && ways.length > 1 ? this.dialect.caseOf?.(from) : undefined;
      // The journal numbers the edges of the version that the run had then.
      if (chosen === undefined && ways.length > 1 && seq <= (run.head.migrations?.at(-1)?.lastSeq ?? 0)) return;
      if (chosen === undefined && ways.length > 1) doubts.push({ row, key, from: from?.seq ?? 0, ways });
      // The default case is drawn last.
      row[key] = (ways.find(({ when }) => when === chosen) ?? ways.at(-1))?.index;
    };
    const from = attempt.from === 0 && token.index === 0 ? triggerNodeId(run.head.trigger) : idOf(before);
    if (from !== undefined) settle("via", before, this.ways.into(attempt, id, before, from));
    settle("out", attempt, this.ways.toJoin(attempt, id));
    return row;
  }
}

function replacedId({ replaced, task }: Attempt): string | undefined {
  return replaced && `${task} (${replaced.type})`;
}

/** It is masked before it is cut, so that no half of a secret is left. */
function itemText(head: RunHead, each: Attempt, index: number): string {
  const { input } = shown(head, { input: itemsOf(each)[index] ?? null });
  const text = typeof input === "string" ? input : stringifyJson(input);
  return text.length > VALUE_LENGTH ? `${text.slice(0, VALUE_LENGTH).replace(/\p{Surrogate}$/u, "")}…` : text;
}

/** Reads the journal only for the rare flow that needs it. */
export async function settleDoubts({ store }: Needs, { run, doubts }: Sketch): Promise<void> {
  if (doubts.length === 0) return;
  const ranks = ranksTaken(await store.readJournal(run.id));
  for (const { row, key, from, ways } of doubts)
    row[key] = ways.find(({ rank }) => ranks.get(from)?.includes(rank))?.index ?? row[key];
}
