import type { FastifyRequest } from "fastify";
import { demandReach } from "../../access/principal.ts";
import { hasEnded } from "../../engine/run.ts";
import type { LiveRun } from "../../runtime/commit/live-run.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { couldBeId } from "../../store/rows.ts";

const ID_LENGTH = 36;
const MATCHES_SHOWN = 5;

/** The id of the run that a route's `:id` names, in full or by a unique prefix or suffix, if the caller reaches it. */
export async function findRun(runtime: Runtime, { params, principal }: FastifyRequest): Promise<string> {
  const id = await wholeId(runtime, (params as { id: string }).id.toLowerCase());
  if (!principal.flows) return id;
  const [head] = await runtime.store.listRuns({ ids: [id], limit: 1 });
  // A called run shows in its caller before it is stored.
  demandReach(principal, "flows", head?.flow ?? (await readExistingRun(runtime, id, ({ run }) => run.head.flow)));
  return id;
}

async function wholeId(runtime: Runtime, given: string): Promise<string> {
  // Looking for a suffix reads every id, so a whole one skips that.
  if (given.length === ID_LENGTH && couldBeId(given)) return given;
  const ids = await runtime.store.findRunIds(given, MATCHES_SHOWN + 1);
  if (ids.length <= 1) return ids[0] ?? refuseMissing(given);
  const matches = ids.map((id, index) => (index < MATCHES_SHOWN ? id : "and more")).join(", ");
  throw new Refusal("invalid", `"${given}" matches more than one run: ${matches}. Give more of the id.`);
}

export async function withExistingRun<T>(
  runtime: Runtime,
  id: string,
  work: (live: LiveRun) => T,
  toAbandon = false,
): Promise<T> {
  return (await runtime.withRun(id, work, toAbandon)) ?? refuseMissing(id);
}

export async function readExistingRun<T>(runtime: Runtime, id: string, view: (live: RunSnapshot) => T): Promise<T> {
  return (await runtime.readRun(id, view)) ?? refuseMissing(id);
}

export function demandGoing({ run: { head } }: RunSnapshot): void {
  if (!hasEnded(head.status)) return;
  throw new Refusal("conflict", `The run has already ${head.status === "canceled" ? "been canceled" : head.status}.`);
}

function refuseMissing(id: string): never {
  throw new Refusal("missing", `There is no run ${JSON.stringify(id)}.`);
}
