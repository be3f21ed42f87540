import { isCleaningUp } from "../../engine/cleanup.ts";
import { calledNamespace } from "../../engine/kinds/call.ts";
import { type Attempt, hasEnded, ROOT_TOKEN } from "../../engine/run.ts";
import { hasSucceededIn, undosIn } from "../../engine/undo-state.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Needs } from "../needs.ts";
import type { Plan } from "./dry-run.ts";
import { itemIndex } from "./run-json.ts";

type Undoes = NonNullable<Plan["undoes"]>;

/** What a cancel would undo, or in a run that has ended a retry of its undos. It looks into the runs that were called. */
export async function undoPlan(parts: Needs, id: string, isCalled = false): Promise<Undoes> {
  const own = await parts.runs.readRun(id, (live) =>
    attemptsToUndo(live, isCalled).map((attempt) => entryOf(live, attempt)),
  );
  const all: Undoes = [];
  for (const { entry, child } of own ?? []) {
    if (entry) all.push(entry);
    if (child) for (const inner of await undoPlan(parts, child, true)) all.push(inner);
  }
  return all;
}

/** Newest first, so what is under way leads. A called run is undone even if it has succeeded. */
function attemptsToUndo({ run }: RunSnapshot, isCalled: boolean): Attempt[] {
  const { status } = run.head;
  const isUnderWay = ({ status, startedAt, cleaning, token }: Attempt): boolean =>
    !hasEnded(status) && startedAt !== undefined && !cleaning && !isCleaningUp(run, token);
  const open = run.allAttempts().filter(isUnderWay).reverse();
  const owed = status !== "succeeded" || isCalled ? undosIn(run, ROOT_TOKEN) : [];
  const failed = hasEnded(status) && (status !== "succeeded" || !isCalled) ? undosIn(run, "failed") : [];
  const ended = [...owed, ...failed].sort((a, b) => (b.undo?.order ?? 0) - (a.undo?.order ?? 0));
  // A try that is under way stands for an earlier one whose outcome is unknown.
  const triedAgain = new Set(open.map(({ from, retries }) => retries > 0 && from));
  return [...new Set([...open, ...ended.filter(({ seq, undo }) => !(undo?.isUnknown && triedAgain.has(seq)))])];
}

function entryOf({ run, graph }: RunSnapshot, attempt: Attempt): { entry?: Undoes[number]; child?: string } {
  const { task, undo, status } = attempt;
  const { tasks = [], called } = graph.nodeOf(attempt, run).undo ?? {};
  const isOpen = !hasEnded(status) && !attempt.cleaning;
  const staysOwed = undo?.state === "owed" && undo.called?.error !== undefined && run.head.status === "succeeded";
  const own = isOpen || (undo?.work !== undefined && !staysOwed) ? tasks : [];
  const by = own.map(({ name }) => name).filter((name) => !hasSucceededIn(run, attempt, name));
  const child = called && (isOpen || undo?.called) ? attempt.child : undefined;
  // Another namespace's run cannot be read, so the call stands for it.
  const isForeign = child !== undefined && calledNamespace(attempt) !== undefined;
  const entry = { run: run.head.id, task, item: itemIndex(attempt, run, graph), by };
  const isListed = by.length > 0 || (isForeign && undo?.called);
  return { entry: isListed ? shown(run.head, entry) : undefined, child: isForeign ? undefined : child };
}
