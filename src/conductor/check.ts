// Checks what clients send to be registered or run, without keeping the server from its other work.
import { isObject, type Json, member, stringifyJson } from "../expressions/json.ts";
import { type Limits, NO_LIMITS, weigh } from "../expressions/limits.ts";
import { readJson } from "../expressions/read-json.ts";
import { inSlices, type Sliced } from "../expressions/slices.ts";
import { inOwnThread } from "../tasks/one-job.ts";
import { readHandler } from "./events/handler.ts";
import { reviewWorkflow } from "./files/review.ts";
import { withValidSchemas } from "./json-schema.ts";
import { type DefinitionContext, readTaskDef, readWorkflowDef, refuseOversize } from "./schemas/definitions.ts";
import { Invalid, type Violation } from "./schemas/invalid.ts";
import { readStartRequest, type StartRequest } from "./schemas/requests.ts";

/** From these lengths on, a check goes to a thread. A JSON Schema takes far longer to compile than a task to read. */
const [LONG, LONG_WITH_SCHEMAS] = [64 * 1024, 8 * 1024];

export const CHECKS = {
  workflow: (json: Json, context: DefinitionContext) =>
    withValidSchemas(readWorkflowDef(json, context), context.limits),
  inline: (json: Json, context: DefinitionContext) => readWorkflowDef(json, context),
  task: (json: Json, { limits }: DefinitionContext) => withValidSchemas(readTaskDef(json), limits),
  handler: (json: Json) => readHandler(json),
  draft: (text: Json, context: DefinitionContext) => reviewWorkflow(String(text), context),
};

export type Check = keyof typeof CHECKS;
export type Checked<Kind extends Check> = ReturnType<(typeof CHECKS)[Kind]>;
/** `items` and the task definitions are JSON. */
export type CheckJob = { kind: Check; items: string; limits: Limits; guarded?: string; taskDefs: Map<string, string> };
/** `lacked` names the task definitions that the rules asked for and the job did not have. */
export type CheckReply = ({ checked: string } | { violations: Violation[] }) & { lacked: string[] };

/** Throws `Invalid` for the first item that is. */
export async function checkAll<Kind extends Check>(
  kind: Kind,
  items: Json[],
  context: DefinitionContext,
): Promise<Checked<Kind>[]> {
  function* here(): Sliced<unknown[]> {
    const checked = [];
    for (const item of items) {
      checked.push(CHECKS[kind](item, context));
      yield;
    }
    return checked;
  }
  // A thread and its copy would take many times the memory of what is refused.
  function* refuseOversized(): Sliced<void> {
    for (const item of items) {
      yield* refuseOversize(item, context.limits);
      yield;
    }
  }
  if (!isLong(items)) return (await inSlices(here())) as Checked<Kind>[];
  if (kind === "workflow" || kind === "inline") await inSlices(refuseOversized());
  return (await inThread(kind, items, context)) as Checked<Kind>[];
}

export async function check<Kind extends Check>(
  kind: Kind,
  item: Json,
  context: DefinitionContext,
): Promise<Checked<Kind>> {
  return (await checkAll(kind, [item], context))[0] as Checked<Kind>;
}

/** As `readStartRequest`, for one that may have a long definition inside. */
export async function checkStart(json: Json | undefined, context: DefinitionContext): Promise<StartRequest> {
  const inline = member(json, "workflowDef");
  if (!isObject(inline) || weigh(inline) < LONG) return readStartRequest(json, context);
  const outcome = await check("inline", inline, context).catch((error: Error) => error);
  return readStartRequest(json, context, () => {
    if (outcome instanceof Error) throw outcome;
    return outcome;
  });
}

function isLong(items: Json[]): boolean {
  const length = weigh(items);
  return length >= LONG || (length >= LONG_WITH_SCHEMAS && /putSchema\\?":\s*\{/.test(stringifyJson(items)));
}

async function inThread(kind: Check, items: Json[], context: DefinitionContext): Promise<Json> {
  const { limits, guarded } = context;
  const job: CheckJob = { kind, items: stringifyJson(items), limits, guarded, taskDefs: new Map() };
  let reply = await inOwnThread<CheckReply>("#conductor-check-thread", job);
  // Few rules ask for a task definition, so the thread gets none until it has.
  for (let known = 0; ; known = job.taskDefs.size) {
    for (const name of reply.lacked) {
      const def = context.taskDef(name);
      if (def) job.taskDefs.set(name, stringifyJson(def));
    }
    if (job.taskDefs.size === known) break;
    reply = await inOwnThread<CheckReply>("#conductor-check-thread", job);
  }
  if ("violations" in reply) throw new Invalid(reply.violations);
  return readJson(reply.checked, "The definition", NO_LIMITS);
}
