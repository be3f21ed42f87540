import type { Choice, Explainer, OwnWait, Verdict } from "../../engine/explainer.ts";
import { itemsOf, progressOf } from "../../engine/kinds/containers.ts";
import type { Attempt, AttemptStatus } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import { isCalledRun } from "../../engine/undo-state.ts";
import { compileExpression } from "../../expressions/expression.ts";
import { type Link, type Task, verbOf } from "../model.ts";
import { firedOf, type TriggerKindAndZone, triggerFacts } from "../values/fired.ts";
import { chosenAgent } from "../values/group-agent.ts";
import { referenceName } from "../values/seen.ts";
import { show } from "../values/values.ts";
import { approvalRequest } from "../verbs/approval.ts";
import { isHalf } from "../verbs/copy.ts";
import { awaitedSignal, keptSignals } from "../verbs/signal.ts";

const AWAITED = new Map<string | undefined, ReturnType<Explainer["awaited"]>>([
  ["delay", "timer"],
  ["approval", "approval"],
  ["signal", "signal"],
]);

export function flowExplainer(
  taskOf: (attempt: Attempt, run: RunView) => Task,
  firstLinks: ReadonlyMap<string, Link[]>,
  triggers: ReadonlyMap<string, TriggerKindAndZone>,
): Explainer {
  return {
    isEach: (attempt, run) => verbOf({ taskOf }, attempt, run) === "each",
    approvalRequest,
    chosenAgent,
    awaitedSignal,
    keptSignals,
    cause: (head) => firedOf(head).cause,
    facts: (head) => firedOf(head).facts,
    date: (head) => String(triggerFacts(head.trigger, triggers.get(head.trigger), firedOf(head), head.createdAt).date),
    wait: (attempt, run) => waitOf(attempt, taskOf(attempt, run)),
    awaited: (attempt, run) => AWAITED.get(attempt.replaced?.type ?? taskOf(attempt, run).verb),
    edges(from, choice, run) {
      if (from && (isHalf(from) || isCalledRun(from))) return [];
      const task = from && taskOf(from, run);
      const links = (task ? task.links : firstLinks.get(run.head.trigger)) ?? [];
      const isSplit = task?.verb === "split";
      const status = isSplit ? undefined : (from?.status ?? "succeeded");
      return links.map((link, index) => verdictOf(link, index, status, choice));
    },
    isSplit: (attempt, run) => taskOf(attempt, run).verb === "split",
  };
}

function waitOf(attempt: Attempt, { verb }: Task): OwnWait | undefined {
  const [request, signal] = [approvalRequest(attempt), awaitedSignal(attempt)];
  if (request) {
    const who = `${request.role ? ` by the role ${request.role}` : ""}${request.notRequester ? " (not by the requester)" : ""}`;
    return { kind: "approval", text: `waits for approval${who} of ${show(request.prompt)}` };
  }
  if (signal !== undefined) return { kind: "signal", text: `waits for the signal ${show(signal)}`, signal };
  if (verb === "split") return { kind: "container", text: "waits for its branches" };
  const agent = verb === "group" && chosenAgent(attempt);
  if (agent) return { kind: "container", text: `waits for the tasks inside it, on the agent ${agent}` };
  if (verb !== "each") return undefined;
  const { next, open, succeeded, failed } = progressOf(attempt);
  const { length } = itemsOf(attempt);
  const counts = `${succeeded} succeeded, ${failed} failed, ${open} under way, ${length - next} not begun`;
  return { kind: "container", text: `has ${length} item${length === 1 ? "" : "s"}: ${counts}` };
}

/** A split has no `status`: it tries every edge. */
function verdictOf(link: Link, index: number, status: AttemptStatus | undefined, choice: Choice): Verdict {
  const [to, taken] = [link.to.node.name, choice.taken.includes(index)];
  const verdict = (reason: string, seen = {}): Verdict => ({ to, taken, reason, seen });
  const fits = !status || link.on === status || (link.on === "completed" && status !== "canceled");
  if (!fits) return verdict(`it is for "on: ${link.on}"`);
  if (status && index > (choice.taken[0] ?? index)) return verdict("an earlier edge won");
  const condition = link.field?.get("if");
  if (!condition)
    return verdict(status && typeof link.from !== "string" ? `it is for "on: ${link.on}"` : "it has no condition");
  const names =
    typeof condition.value === "string" ? compileExpression(condition.text).references.map(referenceName) : [];
  const seen = Object.entries(choice.seen).filter(([name]) => names.includes(name));
  return verdict(`${condition.text.trim()} was ${taken}`, Object.fromEntries(seen));
}
