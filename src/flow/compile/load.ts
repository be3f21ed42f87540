import { parse } from "node:path";
import { FLOW_NAME } from "../../catalog/flow-name.ts";
import { type Limits, NO_LIMITS, overLimit } from "../../expressions/limits.ts";
import type { Release } from "../../tasks/release.ts";
import { type Alert, readAlerts } from "../alerts/declarations.ts";
import { type CalendarDates, readCalendars, writtenDates } from "../calendars/calendars.ts";
import type { FlowGraph } from "../model.ts";
import { checkShape } from "../read/check-shape.ts";
import { readDocument } from "../read/document.ts";
import type { Field } from "../read/field.ts";
import type { Problem } from "../read/problem.ts";
import { Source } from "../read/source.ts";
import { type Input, readInputs } from "../values/declarations.ts";
import { Scope } from "../values/scope.ts";
import { Values } from "../values/values.ts";
import { Bodies } from "./body.ts";
import { compileGraph } from "./compile.ts";
import { ComputedInputs } from "./computed-input.ts";
import { flowShape } from "./schema.ts";
import { readTriggers, type Trigger } from "./triggers.ts";

export interface Flow {
  name: string;
  description?: string;
  inputs: Record<string, Input>;
  triggers: Record<string, Trigger>;
  alerts: Record<string, Alert>;
  /** The flows that it calls by a fixed name. */
  calls: string[];
  /** Whether `loadSandbox` must have resolved before the graph is stepped. */
  needsSandbox: boolean;
  graph: FlowGraph;
}

export interface LoadOptions {
  /** Shown in messages. Without its folder and extension, it is the flow's default name. */
  file: string;
  /** Where commands run, and the base of a relative `cwd`. Without it, that is left to the executor. */
  folder?: string;
  release?: Release;
  calendars?: CalendarDates;
  limits: Limits;
}

export type Loaded = { flow: Flow; problems: [] } | { flow: undefined; problems: Problem[] };

export function loadFlow(text: string, options: LoadOptions): Loaded {
  const source = new Source(options.file, text);
  const root = readDocument(source, options.limits);
  const flow = root && readFlow(root, options, options.limits);
  const { problems } = source;
  return flow && problems.length === 0 ? { flow, problems: [] } : { flow: undefined, problems };
}

/** Limits and checks apply to saving. What was saved keeps its meaning, whatever has been lowered or added since. */
export function loadSavedFlow(text: string, options: LoadOptions): Flow {
  const root = readDocument(new Source(options.file, text), NO_LIMITS);
  const flow = root && readFlow(root, options, NO_LIMITS);
  if (!flow) throw new Error(`The stored text of ${options.file} is damaged`);
  return flow;
}

/** `bounds` are for the text, and `limits` for its runs. */
function readFlow(root: Field, options: LoadOptions, bounds: Limits): Flow | undefined {
  const { file, folder, release, calendars: filed, limits } = options;
  const section = root.get("tasks");
  const excess = [...(section?.entries.values() ?? [])][bounds.tasks];
  if (excess) {
    excess.key.report("limit", `${overLimit("The number of tasks", "tasks", bounds)}.`);
    return undefined;
  }
  checkShape(root, flowShape(), "A flow");
  if (section?.entries.size === 0) section.report("task.missing", 'Add a task, such as "hello: { run: echo hello }".');
  const name = root.get("name")?.text ?? parse(file).name;
  if (!root.get("name") && !FLOW_NAME.test(name)) {
    root.report("name.invalid", `The file's name cannot be a flow's name. Give it a "name".`);
  }

  const inputs = readInputs(root.get("inputs"));
  const calendars = readCalendars(root.get("calendars"), filed);
  const computed = new ComputedInputs(calendars, limits);
  const triggers = readTriggers(root.get("triggers"), { inputs, calendars, computed, folder, readDates: writtenDates });
  const namesIn = (key: string): Set<string> => new Set(root.get(key)?.entries.keys());
  const scope = new Scope({ inputs: namesIn("inputs"), vars: namesIn("vars"), calendars, triggers });
  const context = {
    values: new Values(scope, bounds),
    folder,
    release: release && (() => release),
    calls: new Set<string>(),
  };
  const graph = compileGraph(root, triggers, new Bodies(scope, context, bounds), limits);
  scope.check();
  return {
    name,
    description: root.get("description")?.text,
    inputs: Object.fromEntries(inputs),
    triggers: Object.fromEntries(triggers),
    alerts: readAlerts(root, calendars),
    calls: [...context.calls],
    needsSandbox: context.values.needsSandbox || computed.needsSandbox,
    graph,
  };
}
