// Who may see or change which run. Every operation on runs, of either API, comes through here.

import * as z from "zod";
import { demand, demandReach, may, type Power, type Principal, reachCondition } from "../../access/principal.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { holdsLongSecret } from "../../expressions/mask.ts";
import type { Change, Decide, Sent } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { couldBeId, isGuarded } from "../../store/rows.ts";
import type { Condition } from "../../store/search.ts";
import type { Needs } from "../needs.ts";
import { type Contract, type Operation, operation } from "../operation.ts";
import { passedIn } from "../passed-by-caller.ts";
import { isItsWorker, placeOf } from "../workers/attempts.ts";

const ID_LENGTH = 36;
const MATCHES_SHOWN = 5;

export const ONE_RUN = z.strictObject({ id: z.string() });

type RunParts = Pick<Needs, "store" | "runs">;

/** An operation on one run. `perform` gets its whole id, and is called only if the caller may see it. */
export function runOperation<Request extends z.ZodType<{ id: string }>, Answer extends z.ZodType>(
  contract: Contract<Request, Answer>,
  perform: (parts: Needs, caller: Principal, request: z.output<Request>) => Promise<z.output<Answer>>,
): Operation<Request, Answer> {
  return operation(contract, async (parts, caller, request) =>
    perform(parts, caller, { ...request, id: await findRun(parts, caller, request.id) }),
  );
}

/** Narrows a search to the runs that the caller may see. */
export function visibleTo(caller: Principal): Condition {
  return caller.hasKey ? reachCondition(caller) : { is: "in", field: "run.guarded", values: [0] };
}

function demandKeyIfGuarded({ hasKey }: Principal, { run, graph }: RunSnapshot): void {
  if (!hasKey && isGuarded(run.head, graph.secrets !== undefined))
    throw new Refusal("unauthorized", "This run needs a key.");
}

/** Gives a view of a run to a caller who may see it. `missing` is what to say if there is no such run. */
export function viewRun<T>(
  parts: RunParts,
  caller: Principal,
  id: string,
  view: (live: RunSnapshot) => T,
  missing?: string,
): Promise<T> {
  const viewIfVisible = (live: RunSnapshot): T => {
    demandKeyIfGuarded(caller, live);
    demandReach(caller, "flows", live.run.head.flow);
    return view(live);
  };
  return readExistingRun(parts, id, viewIfVisible, missing);
}

/** `decide` refuses, or gives the changes, which are recorded as the caller's. Resolves once they are on disk. */
export async function changeRun<T>(
  parts: RunParts,
  caller: Principal,
  id: string,
  decide: Decide,
  view: (sent: Sent) => T,
  { force, isUrgent, missing }: { force?: boolean; isUrgent?: boolean; missing?: string } = {},
): Promise<T> {
  demand(caller, "operate");
  await demandVisible(parts, caller, id, missing);
  const asCaller: Decide = (live) =>
    [decide(live) ?? []].flat().map((change) => ({
      by: caller.name,
      passed: passedIn(caller, change.event),
      ...change,
      intervention: change.intervention && { ...change.intervention, via: caller.via },
    }));
  const found = await parts.runs.send(id, asCaller, (sent) => ({ value: view(sent) }), { toAbandon: force, isUrgent });
  return (found ?? refuseMissing(id, missing)).value;
}

export function viewAttempt<T>(
  parts: RunParts,
  caller: Principal,
  id: string,
  view: (live: RunSnapshot, attempt: Attempt) => T,
  missing: string,
): Promise<T> {
  return readExistingRun(
    parts,
    placeOf(id).run,
    (live) => view(live, attemptIn(live, caller, "read", id, missing)),
    missing,
  );
}

export async function changeAttempt(
  { runs }: RunParts,
  caller: Principal,
  id: string,
  decide: (live: RunSnapshot, attempt: Attempt) => Change,
  missing: string,
  payload?: Json,
): Promise<Sent> {
  const change: Decide = (live) => decide(live, attemptIn(live, caller, "operate", id, missing));
  return (await runs.send(placeOf(id).run, change, (sent) => sent, { payload })) ?? refuseMissing(id, missing);
}

/** A worker reaches the tasks of its queues and no others, such as a command. Other roles reach those of their flows. */
function attemptIn(live: RunSnapshot, caller: Principal, power: Power, id: string, missing: string): Attempt {
  demandKeyIfGuarded(caller, live);
  const attempt = live.run.attempt(placeOf(id).attempt) ?? refuseMissing(id, missing);
  if (isItsWorker(caller, attempt)) return attempt;
  if (!may(caller, power)) throw new Refusal("forbidden", `This task is not on a queue of ${caller.name}.`);
  demandReach(caller, "flows", live.run.head.flow);
  return attempt;
}

/** The id of a run that is named in full, by a unique prefix or suffix, or as FLOW/KEY, if the caller may see it. */
export async function findRun(parts: RunParts, caller: Principal, given: string): Promise<string> {
  const keyed = splitKeyed(given);
  if (keyed) return findByKey(parts, caller, ...keyed);
  const id = await wholeId(parts, given.toLowerCase());
  await demandVisible(parts, caller, id);
  return id;
}

/** Reads FLOW/KEY. A key may have slashes, and a flow's name has none. */
export function splitKeyed(text: string): [flow: string, key: string] | undefined {
  const slash = text.indexOf("/");
  return slash < 0 ? undefined : [text.slice(0, slash), text.slice(slash + 1)];
}

/** Reach comes first, so that nobody learns which keys the runs of another's flow have. */
async function findByKey(parts: RunParts, caller: Principal, flow: string, key: string): Promise<string> {
  if (!caller.hasKey) throw new Refusal("unauthorized", "This run needs a key.");
  demandReach(caller, "flows", flow);
  const missing = `There is no run of ${JSON.stringify(flow)} with the key ${JSON.stringify(key)}.`;
  const { id } = (await parts.store.keyedRun(flow, key)) ?? refuseMissing(key, missing);
  // A key may become secret, and then must confirm no guess. Whoever may start a run with it would find out anyway.
  const isSecret = ({ run }: RunSnapshot): boolean => holdsLongSecret(key, run.head.masks);
  if (!may(caller, "operate") && (await readExistingRun(parts, id, isSecret, missing))) refuseMissing(key, missing);
  return id;
}

async function demandVisible(parts: RunParts, caller: Principal, id: string, missing?: string): Promise<void> {
  if (caller.hasKey && !caller.flows) return;
  // The head is enough for a key, even if the definition cannot be read. A called run may not be stored yet.
  const flow = caller.hasKey ? await parts.store.flowOf(id) : undefined;
  if (flow !== undefined) demandReach(caller, "flows", flow);
  else await viewRun(parts, caller, id, () => {}, missing);
}

async function wholeId({ store }: RunParts, given: string): Promise<string> {
  // Looking for a suffix reads every id, so a whole one skips that.
  if (given.length === ID_LENGTH && couldBeId(given)) return given;
  const ids = await store.findRunIds(given, MATCHES_SHOWN + 1);
  if (ids.length <= 1) return ids[0] ?? refuseMissing(given);
  const matches = ids.map((id, index) => (index < MATCHES_SHOWN ? id : "and more")).join(", ");
  throw new Refusal("invalid", `"${given}" matches more than one run: ${matches}. Give more of the id.`);
}

/** For a run that the caller is known to see. */
export async function readExistingRun<T>(
  { runs }: Pick<Needs, "runs">,
  id: string,
  view: (live: RunSnapshot) => T,
  missing?: string,
): Promise<T> {
  return ((await runs.readRun(id, (live) => ({ value: view(live) }))) ?? refuseMissing(id, missing)).value;
}

export function demandGoing({ run: { head } }: RunSnapshot, more = ""): void {
  if (!hasEnded(head.status)) return;
  throw new Refusal(
    "conflict",
    `The run has already ${head.status === "canceled" ? "been canceled" : head.status}${more}.`,
  );
}

function refuseMissing(id: string, message = `There is no run ${JSON.stringify(id)}.`): never {
  throw new Refusal("missing", message);
}
