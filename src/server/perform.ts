import type { Principal } from "../access/principal.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import type { Contract } from "../service/operation.ts";
import { ChangedLargeRun, readHereOrInReader } from "../service/read-budget.ts";

/** These store nothing and may read much, so a reader takes over from the server when they do. So do dry runs. */
const READS =
  /^GET \/v1\/(runs|approvals|failures|activity|locks|queues|audit|(definitions|flows|deleted-flows|.*dependents)$)/;

/** Any operation that takes these parts. One that waits is told whether its caller has left. */
export type Bound<Parts> = Contract &
  ((parts: Parts, caller: Principal, request: never, isGone: () => boolean) => Promise<unknown>);

/** Calls an operation here, or has a reader answer it, and then gives a `Printed`. */
export async function perform<Parts extends FlowNeeds>(
  parts: Parts,
  at: string,
  operation: Bound<Parts>,
  caller: Principal,
  input: unknown,
  isGone: () => boolean,
): Promise<unknown> {
  const { readers } = parts;
  const here = (given: Parts): Promise<unknown> => operation(given, caller, input as never, isGone);
  if (!readers?.canRead) return here(parts);
  const call = { name: at, caller, input, polls: operation.readsPolls ? parts.runs.pollers.since(0) : undefined };
  const { dryRun, count } = input as { dryRun?: boolean; count?: number };
  const kind = at === "POST /v1/deploys" && dryRun && count !== 0 ? "tests" : operation.inReader;
  if (kind) return readers.ask(call, { kind, isGone });
  if (READS.test(at) || (at.startsWith("POST /v1/runs/") && dryRun))
    return readHereOrInReader(parts, call, { isGone }, here);
  try {
    return await here(parts);
  } catch (error) {
    if (!(error instanceof ChangedLargeRun)) throw error;
    const show = { name: "GET /v1/runs/:id", caller, input: { id: error.id, waitMs: 0 } };
    return readers.ask(show, { kind: "reads", isGone, changed: error.id });
  }
}
