// Each flow that an assistant may start is a tool.

import type { CallToolResult, Tool as ListedTool, ListToolsResult } from "@modelcontextprotocol/sdk/types.js";
import { authorise, demandReach, reaches } from "../../access/principal.ts";
import { type JsonObject, stringifyJson } from "../../expressions/json.ts";
import type { Trigger } from "../../flow/compile/triggers.ts";
import { FLOW, type SavedFlow } from "../../flow/dialect.ts";
import { triggersPastApproval } from "../../flow/past-approval.ts";
import { chooseTrigger } from "../../flow/start.ts";
import type { Input } from "../../flow/values/declarations.ts";
import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { read } from "../../service/request.ts";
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

type Triggers = [name: string, Trigger][];

/** Clients take 64 ASCII letters, digits, `_` and `-`, and put a prefix of their own in those. */
function toolName(flow: string): string {
  if (/^[\w-]{1,43}$/.test(flow)) return `flow_${flow}`;
  return `flow-${flow.replace(/[^\w-]/g, "_").slice(0, 30)}-${digestOf(flow).slice(0, 12)}`;
}

/** Those that an assistant may fire. A flow that is called, or follows an event, may lie behind another's approval. */
async function openTriggers({ parts }: Asking, flow: SavedFlow): Promise<Triggers> {
  const all = Object.entries(flow.triggers);
  // A flow that asks first must not be started by its schedule instead.
  const asksFirst = all.some(([, { confirm }]) => confirm);
  const open = all.filter(([, { kind, confirm }]) =>
    kind === "manual" ? !confirm : kind === "schedule" && !asksFirst,
  );
  if (open.length === 0 || all.length === 1) return open;
  const past = await triggersPastApproval(parts.flows, flow);
  return open.filter(([name]) => !past.includes(name));
}

/** Those that a flow's tool fires: the manual ones, if it has any. */
async function offeredTriggers(asking: Asking, flow: SavedFlow): Promise<Triggers> {
  const open = await openTriggers(asking, flow);
  const manual = open.filter(([, { kind }]) => kind === "manual");
  return manual.length > 0 ? manual : open;
}

export async function start(
  asking: Asking,
  request: { flow: string; trigger?: string; input?: JsonObject },
): Promise<CallToolResult> {
  const { parts, caller } = asking;
  // Only those who could otherwise start it learn of its triggers.
  authorise(caller, startRun);
  demandReach(caller, "flows", request.flow);
  const flow = parts.flows.current(request.flow);
  if (!flow) return changeAnswer(await ask(asking, START, request));
  const trigger = chooseTrigger(flow, request.trigger, "manual");
  if (!(await openTriggers(asking, flow)).some(([name]) => name === trigger))
    throw new Refusal(
      "forbidden",
      `Only a person may fire the trigger "${trigger}" of "${flow.name}", since it asks for confirmation, may begin ` +
        'past an approval, or is not manual. Ask one to use "baton start" or the console.',
    );
  // In another version, that trigger may need a person.
  return changeAnswer(await ask(asking, START, { ...request, trigger, ifVersion: flow.version }));
}

function reachedNames({ parts, caller }: Asking): string[] {
  return parts.catalog.names(FLOW).filter((name) => reaches(caller, "flows", name));
}

/** The page of those whose names come after the cursor. */
export async function flowTools(asking: Asking, cursor = ""): Promise<ListToolsResult> {
  const names = isOffered(asking.caller, START) ? reachedNames(asking).filter((name) => name > cursor) : [];
  const tools: ListedTool[] = [];
  let [bytes, last] = [0, cursor];
  for (const name of names) {
    const flow = asking.parts.flows.current(name);
    const triggers = flow ? await offeredTriggers(asking, flow) : [];
    if (!flow || triggers.length === 0) continue;
    const tool = listingOf(flow, triggers);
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
  return async (_asking, { [TRIGGER]: named, ...input }) => {
    const [only, second] = await offeredTriggers(asking, flow);
    const trigger = read(startRun.request.shape.trigger, named ?? (second ? undefined : only?.[0]));
    return start(asking, { flow: flow.name, trigger, input });
  };
}

function listingOf(flow: SavedFlow, triggers: Triggers): ListedTool {
  const schema = inputSchemaOf(flow, triggers);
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

function inputSchemaOf(flow: SavedFlow, triggers: Triggers): ListedTool["inputSchema"] {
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
