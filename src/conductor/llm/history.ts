import type { StepView } from "../../engine/kind.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { type JsonObject, member, stringifyJson } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { asMap, isRow, type Rows, rowsOf } from "../rows/rows.ts";
import { listOf } from "../schemas/fields.ts";
import { CONTINUE } from "./conversation.ts";
import { type Chat, type Message, said, type ToolCall, toolCallShape } from "./input.ts";

const TOOL_TYPES = ["SIMPLE", "HTTP", "MCP", "CALL_MCP_TOOL"];
const toolCallsShape = listOf(toolCallShape);

/** What the task's earlier rounds and its participants have said, oldest first. */
export function historyOf(step: StepView, asking: Attempt, { participants, previousResponseId }: Chat): Message[] {
  const roles = new Map(Object.entries(participants));
  // The provider has the earlier rounds of a conversation that is continued by its id.
  if (previousResponseId?.trim() || asking.token.parent === 0) roles.delete(asking.task);
  else roles.set(asking.task, "assistant");
  const turns = [...roles].flatMap(([task, role]) => {
    const rounds = roundsOf(step, task === asking.task ? asking : step.latest(task));
    return rounds.map((row, at) => ({ row, role, until: rounds[at - 1]?.seq ?? asking.seq }));
  });
  return turns
    .filter(({ row }) => hasEnded(row.status) && isRow(row))
    .sort((a, b) => a.row.seq - b.row.seq)
    .flatMap(({ row, role, until }) => messagesOf(rowsOf(step), row, role, until));
}

/** The last try of each round that the loop has kept, newest first. */
function roundsOf(step: StepView, latest: Attempt | undefined): Attempt[] {
  if (!latest) return [];
  const { task, token } = latest;
  const earlier = Array.from({ length: Math.min(token.parent && token.index, step.limits.fanOut) }, (_, back) =>
    step.latestInScope(task, { ...token, index: token.index - 1 - back }),
  );
  return [latest, ...earlier.filter((row) => row !== undefined)];
}

function messagesOf(rows: Rows, row: Attempt, role: Message["role"], until: number): Message[] {
  const [type = "", output] = [rows.node(row)?.task.type, rows.output(row)];
  if (type === "SUB_WORKFLOW") return [];
  if (TOOL_TYPES.includes(type)) {
    const [taskReferenceName, name] = [rows.referenceName(row), rows.taskDefName(row)];
    const call = { taskReferenceName, name, type: rows.taskType(row), inputParameters: rows.input(row), output };
    return [{ role: "tool", media: [], toolCalls: [call] }];
  }
  const calls = toolCallsShape.safeParse(output.toolCalls).data;
  if (calls?.length) return exchangeOf(rows, calls, row.seq, until);
  if ((output.result ?? null) === null) return [];
  const text = javaText(member(output.result, "response") ?? output.result);
  const wasCut = output.finishReason === "MAX_TOKENS" && text.trim();
  return [wasCut ? said("user", `You were saying:\n\n${text}\n\n${CONTINUE}`) : said(role, text)];
}

/** The calls that tasks between two rows have carried out, and then their results. Such a task is named by a call's id. */
function exchangeOf(rows: Rows, calls: ToolCall[], after: number, until: number): Message[] {
  const between = Array.from({ length: until - after - 1 }, (_, at) => rows.run.attempt(after + 1 + at) ?? []);
  const ended = between.flat().filter((row) => hasEnded(row.status) && isRow(row));
  const tries = calls.flatMap(({ taskReferenceName: id, name, type, inputParameters }) => {
    const named = ended.filter(({ task }) => task === id);
    return (named.length > 0 ? named : ended.filter(({ task }) => task.startsWith(`${id}_`))).map((row) => {
      const taskReferenceName = row.retries > 0 ? `${row.task}_retry${row.retries}` : row.task;
      return {
        call: { taskReferenceName, name, type, inputParameters },
        result: resultOf(rows, row, taskReferenceName),
      };
    });
  });
  if (tries.length === 0) return [];
  return [
    { role: "tool_call", media: [], toolCalls: tries.map(({ call }) => call) },
    ...tries.map(({ result }) => result),
  ];
}

function resultOf(rows: Rows, row: Attempt, taskReferenceName: string): Message {
  const [type, status, whole] = [rows.taskType(row), rows.status(row), rows.output(row)];
  const hasSucceeded = row.status === "succeeded";
  const { method: _, ...input } = rows.input(row);
  const error = row.error || `Tool execution failed (status: ${status})`;
  const { result = null } = whole;
  const given = type === "SUB_WORKFLOW" && result !== null ? { result } : whole;
  const output: JsonObject = hasSucceeded ? given : { status: "FAILED", error };
  const inputParameters = type === "SUB_WORKFLOW" ? asMap(input.workflowInput) : input;
  const message = hasSucceeded ? javaText(result ?? stringifyJson(whole)) : error;
  const toolCalls = [{ taskReferenceName, name: rows.taskDefName(row), type, inputParameters, output }];
  return { ...said("tool", message), toolCalls };
}
