import type { Dialect, Occasion } from "../catalog/dialect.ts";
import type { Launch } from "../engine/run.ts";
import { Refusal } from "../runtime/refusal.ts";
import { KeyInUse } from "../runtime/run-keys.ts";
import { KeyTaken } from "../runtime/start-keys.ts";
import type { Firing } from "../store/firing.ts";
import type { TriggerBatch, TriggerChange } from "../store/triggers.ts";
import type { TriggerNeeds } from "./needs.ts";
import type { Trigger } from "./trigger.ts";

/** The trigger has changed or gone since it was read, as when another server has fired it. Nothing was committed. */
export class Overtaken extends Refusal {
  constructor() {
    super("conflict", "The trigger has just changed. Try again.");
  }
}

export function unchanged(planned: Trigger, row: Trigger | undefined): Trigger {
  if (row?.version !== planned.version) throw new Overtaken();
  return row;
}

export function firingDialect(needs: TriggerNeeds, row: Trigger): Dialect {
  return needs.in(row.namespace).definitions.dialect(row.dialect);
}

export function launchFor(needs: TriggerNeeds, row: Trigger, occasion: Occasion): Promise<Launch> {
  const dialect = firingDialect(needs, row);
  if (!dialect.fire) throw new Error(`The dialect "${row.dialect}" has no triggers`);
  return dialect.fire(row, occasion);
}

interface Shot extends Pick<Firing, "dueAt" | "subject" | "key"> {
  trigger: Trigger;
  /** Throws a Refusal to start nothing. A conflict is recorded as a skip, and any other as a failure. */
  launch(): Promise<Launch>;
  /** Is given the row under its lock, and what came of the firing. */
  change(row: Trigger | undefined, firing: Firing, batch: TriggerBatch): TriggerChange<Trigger>;
  limits?: string[];
  /** May commit the skip in its own way, if a run that is going has the flow's key. */
  ifKeyInUse?(skip: Firing): Promise<Firing> | undefined;
  /** The same for a failure. */
  ifFailed?(failure: Firing): Promise<Firing> | undefined;
}

/** Commits a run's start, or the reason why there is none, together with the trigger's row and record. */
export async function fire(
  needs: TriggerNeeds,
  { trigger, launch, change, limits, ifKeyInUse, ifFailed, ...about }: Shot,
): Promise<Firing> {
  const { runs } = needs.in(trigger.namespace);
  const facts = { at: needs.clock.now(), ...about };
  const started = (run: string | undefined): Firing => ({ outcome: "started", run, ...facts });
  try {
    const asked = await launch();
    // A run that is reused would not be this firing's own.
    const own: Launch = asked.once?.again === "reuse" ? { ...asked, once: { ...asked.once, again: "refuse" } } : asked;
    return await runs.start(own, `trigger ${trigger.name}`, ({ run }) => started(run.head.id), {
      trigger: trigger.id,
      limits,
      decide: (row: Trigger | undefined, run, batch) => change(row, started(run), batch),
    });
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof Overtaken) throw error;
    const outcome = error.code === "conflict" ? "skipped" : "failed";
    const firing: Firing =
      error instanceof KeyTaken
        ? { ...facts, outcome, reason: "It already has a run", run: error.run }
        : { ...facts, outcome, reason: error.message, ...(error instanceof KeyInUse && { run: error.run }) };
    const kept = outcome === "failed" ? ifFailed?.(firing) : error instanceof KeyInUse && ifKeyInUse?.(firing);
    if (kept) return kept;
    await runs.changeTrigger<Trigger>({
      trigger: trigger.id,
      limits,
      decide: (row, _run, batch) => change(row, firing, batch),
    });
    return firing;
  }
}
