import type { Edge, StepContext } from "../../engine/kind.ts";
import { KindState } from "../../engine/kinds/kind-state.ts";
import type { Attempt } from "../../engine/run.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { javaText } from "../paths/java-text.ts";
import type { Site, TaskType } from "../rows/node.ts";
import { inputOf, ROW_STATE } from "../rows/row-state.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { evaluateInStep, isJavaScript } from "../scripts.ts";

/** Which list was chosen, in written order. */
export const CHOICE = new KindState<{ case?: number }>({});

interface Cases {
  edges: Edge[];
  /** Ends the row, and sends its token down the edge for that value. */
  choose(step: StepContext, attempt: Attempt, value: string, output: JsonObject): void;
}

function compileCases({ task, next, compileList }: Site, emptyFallsBack: boolean): Cases {
  const cases = Object.entries(task.decisionCases).filter(([, tasks]) => tasks.length > 0 || !emptyFallsBack);
  const lists: WorkflowTask[][] = [...cases.map(([, tasks]) => tasks), task.defaultCase];
  const numbers = new Map(cases.map(([value], index) => [value, index]));
  const edges = lists.flatMap((tasks, index): Edge[] => {
    const to = tasks.length > 0 && compileList(tasks, next);
    const isChosen: Edge["if"] = (step, token) => {
      const row = step.latestOfToken(task.taskReferenceName, token);
      return row !== undefined && CHOICE.of(row).case === index;
    };
    return to ? [{ on: "succeeded", if: isChosen, to }] : [];
  });
  const choose = (step: StepContext, attempt: Attempt, value: string, output: JsonObject): void => {
    const index = numbers.get(value) ?? cases.length;
    const hasChildren = Boolean(lists[index]?.length);
    CHOICE.set(step, attempt, { case: index });
    ROW_STATE.set(step, attempt, { hasChildren });
    step.update(attempt, { input: { ...inputOf(attempt), case: value, ...(hasChildren && { hasChildren: "true" }) } });
    step.finish(attempt, { status: "succeeded", output });
    if (hasChildren) step.leave(attempt);
  };
  return { edges, choose };
}

export const SWITCH: TaskType = {
  rowName: "SWITCH",
  isNeverRetried: true,
  lacksTaskId: true,
  compile(site) {
    const { evaluatorType, expression = "" } = site.task;
    const { edges, choose } = compileCases(site, false);
    return {
      eager: true,
      edges,
      input(roots) {
        if (evaluatorType === "value-param" || isJavaScript(evaluatorType)) return site.parameters(roots);
        throw new Error(`No evaluator registered for type: ${evaluatorType}`);
      },
      enter(step, attempt) {
        const input = inputOf(attempt);
        try {
          const value = javaText(
            isJavaScript(evaluatorType) ? evaluateInStep(expression, input, step) : member(input, expression),
          );
          choose(step, attempt, value, { evaluationResult: [value], selectedCase: value });
        } catch (error) {
          if (!(error instanceof ScriptError)) throw error;
          step.finish(attempt, { status: "failed", error: error.message });
        }
      },
    };
  },
};

export const DECISION: TaskType = {
  ...SWITCH,
  rowName: "DECISION",
  compile(site) {
    const { caseExpression, caseValueParam = "" } = site.task;
    const { edges, choose } = compileCases(site, true);
    return {
      eager: true,
      edges,
      input(roots, step) {
        const input = site.parameters(roots);
        if (caseExpression?.trim()) return { case: javaText(evaluateInStep(caseExpression, input, step)) };
        return { case: javaText(member(input, caseValueParam)) };
      },
      enter(step, attempt) {
        const value = String(inputOf(attempt).case);
        choose(step, attempt, value, { caseOutput: [value] });
      },
    };
  },
};
