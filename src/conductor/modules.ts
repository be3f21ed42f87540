import { Refusal } from "../runtime/refusal.ts";

const MCP_TYPES = ["LIST_MCP_TOOLS", "CALL_MCP_TOOL"] as const;
/** The task types that Baton runs only where `--conductor-modules` names them, since someone's workers may serve them. */
const MODULES = ["KAFKA_PUBLISH", "JDBC", ...MCP_TYPES] as const;

export type Module = (typeof MODULES)[number];

export function isModule(type: string): type is Module {
  return (MODULES as readonly string[]).includes(type);
}

export function isMcpType(type: string): boolean {
  return (MCP_TYPES as readonly string[]).includes(type);
}

export function readModules(lists: readonly string[] = []): ReadonlySet<string> {
  return new Set(lists.flatMap((list) => list.match(/[^\s,]+/g) ?? []).flatMap(readModule));
}

function readModule(name: string): readonly Module[] {
  if (/^mcp$/i.test(name)) return MCP_TYPES;
  // Conductor's own name for the module that has KAFKA_PUBLISH is "kafka".
  const type = name.toUpperCase().replace(/^KAFKA(-?PUBLISH)?$/, "KAFKA_PUBLISH");
  if (isModule(type)) return [type];
  throw new Refusal(
    "invalid",
    `"${name}" is not a Conductor module. The modules are ${MODULES.join(", ")}. Events and listeners need none. To turn one on, set its secret: conductor_kafka, conductor_nats, conductor_amqp, conductor_sqs, conductor_workflow_listener or conductor_task_listener.`,
  );
}
