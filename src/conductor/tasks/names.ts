const INSTANT_TYPES = [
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
] as const;

/** The task types that Baton runs itself. */
const SYSTEM_TYPES = [
  ...INSTANT_TYPES,
  "DO_WHILE",
  "DYNAMIC",
  "FORK_JOIN",
  "FORK_JOIN_DYNAMIC",
  "HTTP",
  "HUMAN",
  "JOIN",
  "START_WORKFLOW",
  "SUB_WORKFLOW",
  "WAIT",
] as const;

export type SystemType = (typeof SYSTEM_TYPES)[number];

export function isSystemType(type: string): type is SystemType {
  return (SYSTEM_TYPES as readonly string[]).includes(type);
}

/** Conductor ends such a task in the evaluation that makes it. */
export function isInstantType(type: string): boolean {
  return (INSTANT_TYPES as readonly string[]).includes(type);
}
