/** The task types that Baton runs itself. */
const SYSTEM_TYPES = [
  "DECISION",
  "DO_WHILE",
  "DYNAMIC",
  "EVENT",
  "EXCLUSIVE_JOIN",
  "FORK_JOIN",
  "FORK_JOIN_DYNAMIC",
  "HTTP",
  "HUMAN",
  "INLINE",
  "JOIN",
  "JSON_JQ_TRANSFORM",
  "LAMBDA",
  "NOOP",
  "SET_VARIABLE",
  "START_WORKFLOW",
  "SUB_WORKFLOW",
  "SWITCH",
  "TERMINATE",
  "WAIT",
] as const;

export type SystemType = (typeof SYSTEM_TYPES)[number];

export function isSystemType(type: string): type is SystemType {
  return (SYSTEM_TYPES as readonly string[]).includes(type);
}

const INSTANT_TYPES = new Set<string>([
  "DECISION",
  "EVENT",
  "EXCLUSIVE_JOIN",
  "INLINE",
  "JSON_JQ_TRANSFORM",
  "LAMBDA",
  "NOOP",
  "SET_VARIABLE",
  "SWITCH",
  "TERMINATE",
] satisfies SystemType[]);

/** Conductor ends such a task in the evaluation that makes it. */
export function isInstantType(type: string): boolean {
  return INSTANT_TYPES.has(type);
}
