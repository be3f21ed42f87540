import type { Principal } from "../../access/principal.ts";
import type { Decide, Sent } from "../../runtime/change.ts";
import type { Needs } from "../needs.ts";
import { ChangedLargeRun, isForReader } from "../read-budget.ts";
import { changeRun } from "./find.ts";
import { type RunJson, runJson } from "./run-json.ts";

/** As `changeRun`, for an operation that answers with the whole run. `perform` has a reader show a large one. */
export async function changeAndShowRun(
  parts: Needs,
  caller: Principal,
  id: string,
  decide: Decide,
  options?: { force?: boolean; isUrgent?: boolean },
): Promise<RunJson> {
  const view = (sent: Sent): Pick<Sent, "messages"> & { run?: RunJson } => ({
    run: isForReader(parts, sent) ? undefined : runJson(sent),
    messages: sent.messages.filter(({ body }) => body.type === "cascade"),
  });
  const { run, messages } = await changeRun(parts, caller, id, decide, view, options);
  // Whoever retries a member of the family after this answer must not meet a forced cancel again.
  if (options?.force) await parts.runs.delivered({ messages });
  if (!run) throw new ChangedLargeRun(id);
  return run;
}
