import type { Edge } from "../../engine/graph.ts";
import { leave } from "../../engine/routing.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { type JsonObject, member } from "../../expressions/json.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { javaText } from "../paths/java-text.ts";
import { inputOf, type Site, setState, stateOf, type TaskType } from "../rows/node.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { evaluateInStep, isJavaScript } from "../scripts.ts";

interface Cases {
  edges: Edge[];
  /** Ends the row, and sends its token down the edge for that value. */
  choose(turn: Turn, attempt: Attempt, value: string, output: JsonObject): void;
}

function compileCases({ task, next, compileList }: Site, emptyFallsBack: boolean): Cases {
  const cases = Object.entries(task.decisionCases).filter(([, tasks]) => tasks.length > 0 || !emptyFallsBack);
  const lists: WorkflowTask[][] = [...cases.map(([, tasks]) => tasks), task.defaultCase];
  const numbers = new Map(cases.map(([value], index) => [value, index]));
  const edges = lists.flatMap((tasks, index): Edge[] => {
    const to = tasks.length > 0 && compileList(tasks, next);
    const isChosen: Edge["if"] = (turn, token) => {
      const row = turn.latestOfToken(task.taskReferenceName, token);
      return row !== undefined && stateOf(row).case === index;
    };
    return to ? [{ on: "succeeded", if: isChosen, to }] : [];
  });
  const choose = (turn: Turn, attempt: Attempt, value: string, output: JsonObject): void => {
    const index = numbers.get(value) ?? cases.length;
    const hasChildren = Boolean(lists[index]?.length);
    setState(attempt, { case: index, hasChildren });
    attempt.input = { ...inputOf(attempt), case: value, ...(hasChildren && { hasChildren: "true" }) };
    turn.finish(attempt, { status: "succeeded", output });
    if (hasChildren) leave(turn, attempt);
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
      enter(turn, attempt) {
        const input = inputOf(attempt);
        try {
          const value = javaText(
            isJavaScript(evaluatorType) ? evaluateInStep(expression, input, turn) : (member(input, expression) ?? null),
          );
          choose(turn, attempt, value, { evaluationResult: [value], selectedCase: value });
        } catch (error) {
          if (!(error instanceof ScriptError)) throw error;
          turn.finish(attempt, { status: "failed", error: error.message });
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
      input(roots, turn) {
        const input = site.parameters(roots);
        return {
          case: javaText(
            caseExpression?.trim()
              ? evaluateInStep(caseExpression, input, turn)
              : (member(input, caseValueParam) ?? null),
          ),
        };
      },
      enter(turn, attempt) {
        const value = String(inputOf(attempt).case);
        choose(turn, attempt, value, { caseOutput: [value] });
      },
    };
  },
};
