import { isLlmType } from "../llm/provider.ts";
import { isMcpType, isModule } from "../modules.ts";
import type { TaskType } from "../rows/node.ts";
import type { WorkflowTask } from "../schemas/definitions.ts";
import { START_WORKFLOW, SUB_WORKFLOW } from "./calls.ts";
import { EVENT } from "./event.ts";
import { HTTP, scriptType } from "./executed.ts";
import { FORK_JOIN, FORK_JOIN_DYNAMIC } from "./fork.ts";
import { NOOP, SET_VARIABLE, TERMINATE } from "./instant.ts";
import { EXCLUSIVE_JOIN, JOIN } from "./join.ts";
import { llmType } from "./llm.ts";
import { DO_WHILE } from "./loop.ts";
import { mcpType } from "./mcp.ts";
import { moduleType } from "./module.ts";
import { isSystemType, type SystemType } from "./names.ts";
import { DECISION, SWITCH } from "./switch.ts";
import { HUMAN, WAIT } from "./wait.ts";
import { DYNAMIC, WORKER } from "./worker.ts";

const TYPES: Record<SystemType, TaskType> = {
  DECISION,
  DO_WHILE,
  DYNAMIC,
  EVENT,
  EXCLUSIVE_JOIN,
  FORK_JOIN,
  FORK_JOIN_DYNAMIC,
  HTTP,
  HUMAN,
  INLINE: scriptType("INLINE"),
  JOIN,
  JSON_JQ_TRANSFORM: scriptType("JSON_JQ_TRANSFORM"),
  LAMBDA: scriptType("LAMBDA"),
  NOOP,
  SET_VARIABLE,
  START_WORKFLOW,
  SUB_WORKFLOW,
  SWITCH,
  TERMINATE,
  WAIT,
};

export function typeOf({ type }: WorkflowTask): TaskType {
  if (isModule(type)) return isMcpType(type) ? mcpType(type) : moduleType(type);
  if (isLlmType(type)) return llmType(type);
  return isSystemType(type) ? TYPES[type] : WORKER;
}
