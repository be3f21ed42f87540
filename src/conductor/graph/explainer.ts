import type { Explainer, OwnWait, Verdict } from "../../engine/explainer.ts";
import type { Graph } from "../../engine/graph.ts";
import type { Attempt } from "../../engine/run.ts";
import { stringifyJson } from "../../expressions/json.ts";
import { isLlmType, providerSecret } from "../llm/provider.ts";
import { isModule } from "../modules.ts";
import { inputOf } from "../rows/row-state.ts";
import { isSettled, type RowNode, Rows } from "../rows/rows.ts";
import { CHOICE } from "../tasks/switch.ts";

const REFS_NAMED = 5;
const MAX_VALUE_LENGTH = 80;

/** Works everything out from the rows, so a step records nothing for it. */
export function workflowExplainer(graph: Pick<Graph, "nodeOf">): Explainer {
  return {
    wait: (attempt, run) => waitOf(new Rows(graph, run), attempt),
    queueNote(attempt, run) {
      const type = new Rows(graph, run).node(attempt)?.task.type ?? "";
      if (isModule(type)) return `Baton runs it itself with --conductor-modules ${type}`;
      const secret = isLlmType(type) && providerSecret(attempt.input);
      return secret ? `Baton runs it itself once the secret ${secret} is set` : undefined;
    },
    awaited(attempt, run) {
      const type = new Rows(graph, run).node(attempt)?.task.type;
      if (type === "JOIN" || type === "EXCLUSIVE_JOIN") return "join";
      if (type === "WAIT" && (inputOf(attempt).duration || inputOf(attempt).until)) return "timer";
      return type === "WAIT" || type === "HUMAN" ? "report" : undefined;
    },
    edges(from, { taken: [chosen] }, run) {
      const rows = new Rows(graph, run);
      const node = from && rows.node(from);
      return node ? verdictsOf(rows, from, node, chosen) : [];
    },
  };
}

function waitOf(rows: Rows, row: Attempt): OwnWait | undefined {
  const node = rows.node(row);
  const type = node?.type.rowName ?? node?.task.type;
  if (type === "DO_WHILE") return { kind: "container", text: `is in iteration ${rows.iteration(row)}` };
  if (type !== "JOIN" && type !== "EXCLUSIVE_JOIN")
    return { kind: "report", text: `is a ${type} task, and waits for someone to update it through the API` };
  const awaited = node?.behaviour.awaited?.(rows, row) ?? [];
  const ended = new Set(awaited.filter(isSettled).map(({ task }) => task));
  const { joinOn } = rows.input(row);
  const open = (Array.isArray(joinOn) ? joinOn : []).filter((ref) => !ended.has(String(ref)));
  const more = open.length > REFS_NAMED ? ` and ${open.length - REFS_NAMED} more` : "";
  const refs = open.slice(0, REFS_NAMED).map((ref) => `"${ref}"`);
  return { kind: "join", text: `waits for ${type === "JOIN" ? "" : "one of "}${refs.join(", ")}${more}` };
}

function verdictsOf(rows: Rows, row: Attempt, node: RowNode, chosen: number | undefined): Verdict[] {
  const { task, behaviour, edges } = node;
  const own = behaviour.edges?.length ?? 0;
  const isSwitch = CHOICE.of(row).case !== undefined;
  const value = stringifyJson(inputOf(row).case ?? null).slice(0, MAX_VALUE_LENGTH);
  const ending = `the task was ${rows.status(row)}`;
  const cases = new Map(Object.entries(task.decisionCases).map(([name, [first]]) => [first?.taskReferenceName, name]));
  return edges.flatMap(({ to }, index): Verdict[] => {
    const taken = index === chosen;
    if (typeof to === "function") {
      const reason = `${ending}, and ${task.optional || task.permissive ? "its time is spent" : "is not optional"}`;
      return taken ? [{ to: null, taken, reason, seen: {} }] : [];
    }
    if (!isSwitch) {
      const excuse = taken && row.status !== "succeeded" ? `, and is ${task.optional ? "optional" : "permissive"}` : "";
      const hasRun = !taken && chosen === undefined;
      return index < own && !taken
        ? []
        : [{ to: to.name, taken, reason: hasRun ? "that task had run already" : ending + excuse, seen: {} }];
    }
    if (index >= own && !taken) return [];
    const name = cases.get(to.name);
    const label = name === undefined ? "the default case" : `the case ${JSON.stringify(name)}`;
    const reason = index >= own ? "the chosen case has no tasks" : `${label} was ${taken ? "" : "not "}chosen`;
    const source = task.expression ?? task.caseExpression ?? task.caseValueParam ?? "case";
    return [{ to: to.name, taken, reason, seen: { [source.slice(0, MAX_VALUE_LENGTH)]: value } }];
  });
}
