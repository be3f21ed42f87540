import { asNumber, type Json, type JsonObject, member, parseJson, stringifyJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { DEFAULT_LIMITS } from "../../expressions/limits.ts";
import { atOnce } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { readHandler } from "../events/handler.ts";
import { withValidSchemas } from "../json-schema.ts";
import { javaText } from "../paths/java-text.ts";
import { readSchedule, timesOf } from "../schedules/schedule.ts";
import { type DefinitionContext, readTaskDef, readWorkflowDef, type TaskDef } from "../schemas/definitions.ts";
import { readStartRequest } from "../schemas/requests.ts";
import { differs, type Finding, unsupported } from "./finding.ts";
import { handlerFindings, scheduleFindings, taskDefFindings, workflowFindings } from "./findings.ts";
import { type Inventory, KINDS, type Kind } from "./inventory.ts";
import { type Need, needOf, needsOf } from "./needs.ts";

/** One of the old server's definitions. */
export interface Assessed {
  kind: Kind;
  name: string;
  version?: number;
  /** It is a schedule that the old server fires. */
  isRunning: boolean;
  findings: Finding[];
  /** As Baton would save it. Unset if Baton cannot read it. */
  body?: JsonObject;
  needs: Need[];
}

export type Verdict = "same" | Finding["level"];

type Reading = { def: object; findings: Iterable<Finding>; needs: Need[] };

/** Each checks what the route that saves its kind checks. */
const READERS: Record<Kind, (json: Json, context: DefinitionContext) => Reading> = {
  task(json, context) {
    const def = withValidSchemas(readTaskDef(json), context.limits);
    return { def, findings: taskDefFindings(def), needs: [] };
  },
  workflow(json, context) {
    const def = withValidSchemas(readWorkflowDef(json, context), context.limits);
    return { def, findings: workflowFindings(def), needs: needsOf(def) };
  },
  handler(json) {
    const def = readHandler(json);
    const needs = def.actions.flatMap(({ action, start_workflow: start }) =>
      action === "start_workflow" ? needOf(start?.name, start?.version) : [],
    );
    return { def, findings: handlerFindings(def), needs };
  },
  schedule(json, context) {
    const schedule = readSchedule(json);
    const request = readStartRequest(schedule.startWorkflowRequest, context);
    atOnce(timesOf(schedule, DEFAULT_LIMITS));
    return {
      def: { ...schedule, startWorkflowRequest: request },
      findings: scheduleFindings(schedule, request),
      needs: request.workflowDef ? needsOf(request.workflowDef) : needOf(request.name, request.version),
    };
  },
};

export function verdictOf({ findings }: Pick<Assessed, "findings">): Verdict {
  if (findings.length === 0) return "same";
  return findings.some(({ level }) => level === "unsupported") ? "unsupported" : "differs";
}

export function titleOf({ kind, name, version }: Pick<Assessed, "kind" | "name" | "version">): string {
  return `${kind} ${name}${version === undefined ? "" : ` version ${version}`}`;
}

/** `allowed` names unsupported features that are to count only as differences. */
export function assess(inventory: Inventory, limits: Limits, allowed: readonly string[] = []): Assessed[] {
  const taskDefs = new Map<string, TaskDef>();
  const context: DefinitionContext = { limits, taskDef: (name) => taskDefs.get(name) };
  const isAllowed = ({ feature }: Finding): boolean =>
    allowed.some((name) => name.toLowerCase() === feature?.toLowerCase());
  const all = KINDS.flatMap((kind) =>
    (inventory[kind] ?? [])
      .map((json) => {
        const item = read(kind, json, context);
        if (kind === "task" && item.body) taskDefs.set(item.name, item.body as TaskDef);
        for (const finding of item.findings.filter(isAllowed)) finding.level = "differs";
        return item;
      })
      .sort((a, b) => a.name.localeCompare(b.name, "en") || (a.version ?? 0) - (b.version ?? 0)),
  );
  spreadRefusals(all);
  return all;
}

function read(kind: Kind, json: Json, context: DefinitionContext): Assessed {
  const name = javaText(member(json, "name") ?? "");
  const version = kind === "workflow" ? (asNumber(member(json, "version")) ?? 1) : undefined;
  const known = { kind, name, version, isRunning: kind === "schedule" && member(json, "paused") !== true };
  try {
    const { def, findings, needs } = READERS[kind](json, context);
    const distinct = new Map(Array.from(findings, (finding) => [stringifyJson(finding), finding]));
    const body = parseJson(stringifyJson(def)) as JsonObject;
    return { ...known, findings: [...distinct.values()], needs, body };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...known, findings: [unsupported(undefined, `It is not valid: ${error.message}`)], needs: [] };
  }
}

/** What names a definition that is left behind would fail mid-run, or go on without its retries and timeouts. */
function spreadRefusals(all: Assessed[]): void {
  const byTitle = new Map<string, Assessed>();
  // Versions rise, so the title without one ends up with the latest.
  for (const item of all) byTitle.set(titleOf(item), item).set(titleOf({ ...item, version: undefined }), item);
  const isRefused = (item: Assessed | undefined): item is Assessed => !!item && verdictOf(item) === "unsupported";
  for (let hasSpread = true; hasSpread; ) {
    hasSpread = false;
    for (const item of all.filter((each) => verdictOf(each) !== "unsupported")) {
      const lacking = new Set(item.needs.map((need) => byTitle.get(titleOf(need))).filter(isRefused));
      for (const other of lacking)
        item.findings.push(unsupported(undefined, `It needs the ${titleOf(other)}, which is unsupported`));
      hasSpread ||= lacking.size > 0;
    }
  }
  for (const item of all.filter((each) => verdictOf(each) !== "unsupported")) {
    const latest = byTitle.get(titleOf({ ...item, version: undefined }));
    if (isRefused(latest))
      item.findings.push(
        differs(`Version ${latest.version} is unsupported, so a start with no version gets an older one`),
      );
  }
}
