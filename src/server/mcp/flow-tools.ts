// Each flow that an assistant may start is a tool.

import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/sdk/types.js";
import { authorise, demandReach, reaches } from "../../access/principal.ts";
import { type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Trigger } from "../../flow/compile/triggers.ts";
import { FLOW, type SavedFlow } from "../../flow/dialect.ts";
import { Unconfirmed } from "../../flow/start.ts";
import type { Input } from "../../flow/values/declarations.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { startRun } from "../../service/runs/start.ts";
import { changeAnswer } from "./answers.ts";
import { type Asking, ask, CHANGES, isOffered, type Tool } from "./tool.ts";

const START = "POST /v1/runs";
/** Beside the fixed tools, a page then stays within the size of an answer. */
const PAGE_BYTES = 16_000;
const MAX_SCHEMA_BYTES = 12_000;
const MAX_DESCRIPTION_CHARACTERS = 1000;
/** No input can have this name. */
const TRIGGER = "baton.trigger";

/** Clients take 64 ASCII letters, digits, `_` and `-`, and put a prefix of their own in those. */
function toolName(flow: string): string {
  if (/^[\w-]{1,43}$/.test(flow)) return `flow_${flow}`;
  return `flow-${flow.replace(/[^\w-]/g, "_").slice(0, 30)}-${digestOf(flow).slice(0, 12)}`;
}

/** A flow that asks first must not be started by its schedule instead. One that is called may lie behind an approval. */
function needsPerson({ triggers }: SavedFlow, { kind, confirm }: Trigger): boolean {
  if (kind === "manual") return confirm === true;
  return kind !== "schedule" || Object.values(triggers).some((other) => other.confirm);
}

/** Those that a flow's tool fires: the manual ones, if it has any. */
function offeredTriggers(flow: SavedFlow): [string, Trigger][] {
  const open = Object.entries(flow.triggers).filter(([, each]) => !needsPerson(flow, each));
  const manual = open.filter(([, { kind }]) => kind === "manual");
  return manual.length > 0 ? manual : open;
}

export async function start(
  asking: Asking,
  request: { flow: string; trigger?: unknown; input?: JsonObject },
): Promise<CallToolResult> {
  const { flow, trigger } = request;
  // Only those who could otherwise start it learn of its triggers.
  authorise(asking.caller, startRun);
  demandReach(asking.caller, "flows", flow);
  const saved = asking.parts.flows.current(flow);
  const named = Object.entries(saved?.triggers ?? {}).find(([name]) => name === trigger)?.[1];
  const refusal =
    `Only a person may start "${flow}" so, since it asks for confirmation or the trigger is not manual. ` +
    'Ask one to use "baton start" or the console.';
  if (saved && named && needsPerson(saved, named)) throw new Refusal("forbidden", refusal);
  // Another version may have another kind of trigger under that name.
  const ifVersion = trigger === undefined ? undefined : saved?.version;
  try {
    return await changeAnswer(await ask(asking, START, { ...request, ifVersion }));
  } catch (error) {
    throw error instanceof Unconfirmed ? new Refusal("forbidden", refusal) : error;
  }
}

function reachedNames({ parts, caller }: Asking): string[] {
  return parts.catalog.names(FLOW).filter((name) => reaches(caller, "flows", name));
}

/** The page of those whose names come after the cursor. */
export function flowTools(asking: Asking, cursor = ""): { tools: ListedTool[]; nextCursor?: string } {
  const names = isOffered(asking.caller, START) ? reachedNames(asking).filter((name) => name > cursor) : [];
  const tools: ListedTool[] = [];
  let [bytes, last] = [0, cursor];
  for (const name of names) {
    const flow = asking.parts.flows.current(name);
    if (!flow || offeredTriggers(flow).length === 0) continue;
    const tool = listingOf(flow);
    bytes += Buffer.byteLength(stringifyJson(tool));
    if (bytes > PAGE_BYTES && tools.length > 0) return { tools, nextCursor: last };
    tools.push(tool);
    last = name;
  }
  return { tools };
}

export function flowToolNamed(asking: Asking, tool: string): Tool["call"] | undefined {
  const name = reachedNames(asking).find((each) => toolName(each) === tool);
  const flow = name === undefined ? undefined : asking.parts.flows.current(name);
  if (!flow) return undefined;
  const [only, second] = offeredTriggers(flow);
  return (_asking, { [TRIGGER]: trigger = second ? undefined : only?.[0], ...input }) =>
    start(asking, { flow: flow.name, trigger, input });
}

function listingOf(flow: SavedFlow): ListedTool {
  const schema = inputSchemaOf(flow);
  const fits = Buffer.byteLength(stringifyJson(schema)) <= MAX_SCHEMA_BYTES;
  const description = [
    flow.description?.slice(0, MAX_DESCRIPTION_CHARACTERS),
    `Starts a run of the flow "${flow.name}", and answers at once. get_run can wait for its end.`,
    !fits && "The arguments are its inputs, which are too long to list here. get_flow gives them.",
  ];
  return {
    name: toolName(flow.name),
    description: description.filter(Boolean).join("\n\n"),
    inputSchema: fits ? schema : { type: "object" },
    annotations: CHANGES,
  };
}

function inputSchemaOf(flow: SavedFlow): ListedTool["inputSchema"] {
  const triggers = offeredTriggers(flow);
  const properties: [string, object][] = [];
  const required: string[] = [];
  for (const [name, input] of Object.entries(flow.inputs)) {
    const presets = triggers.filter(([, each]) => Object.hasOwn(each.input, name) || each.computed?.includes(name));
    // A trigger's value goes before the default.
    properties.push([name, { ...schemaOf(input), default: presets.length > 0 ? undefined : input.default }]);
    if (input.default === undefined && presets.length < triggers.length) required.push(name);
  }
  if (triggers.length > 1) {
    const choices = triggers.map(([name]) => name);
    properties.push([TRIGGER, { type: "string", enum: choices, description: "Which of the flow's triggers to fire" }]);
    required.push(TRIGGER);
  }
  return { type: "object", properties: Object.fromEntries(properties), required, additionalProperties: false };
}

function schemaOf({ type, description, choices, default: usual }: Input): object {
  const takesNull = usual === null;
  return {
    type: type === "any" ? undefined : takesNull ? [type, "null"] : type,
    // Some clients refuse a list that says nothing of its items.
    items: type === "array" ? {} : undefined,
    enum: choices && (takesNull ? [...new Set([...choices, null])] : choices),
    description,
  };
}
