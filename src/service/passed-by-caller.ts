import { may, type Principal, reaches } from "../access/principal.ts";
import type { InputChanges } from "../catalog/dialect.ts";
import type { RunEvent } from "../engine/events.ts";
import type { Launch, Passed } from "../engine/run.ts";
import { type Json, member } from "../expressions/json.ts";
import { passedBy } from "../runtime/passed-files.ts";

/** A caller passes on its own uploads, and the files of the runs that it may read. */
function passedByCaller(caller: Principal, payload: Json | undefined): Passed | undefined {
  const reads = may(caller, "read") && (!caller.flows || ((flow: string) => reaches(caller, "flows", flow)));
  return caller.hasKey ? passedBy({ caller: caller.name, reads }, payload) : undefined;
}

/** Leaves out the defaults, which are their author's word and must not get what only this caller may read. */
export function passedAtStart(caller: Principal, given: InputChanges, launch: Launch): Passed | undefined {
  const typed = Object.keys(given.textInput ?? {}).map((name) => member(launch.input, name) ?? null);
  return passedByCaller(caller, [given.input ?? null, ...typed]);
}

export function passedIn(caller: Principal, event: RunEvent | undefined): Passed | undefined {
  if (event?.type === "report") return passedByCaller(caller, event.outcome.output);
  return event?.type === "control" ? passedByCaller(caller, event.command) : undefined;
}
