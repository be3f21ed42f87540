import { parse } from "node:path";
import { FLOW_NAME } from "../../catalog/flow-name.ts";
import { parseJson, stringifyJson } from "../../expressions/json.ts";
import { type Limits, NO_LIMITS, overLimit } from "../../expressions/limits.ts";
import { atOnce, type Sliced } from "../../expressions/slices.ts";
import { Guard } from "../../tasks/guard.ts";
import type { Release } from "../../tasks/release.ts";
import { type Alert, readAlerts } from "../alerts/declarations.ts";
import { type Calendar, type CalendarDates, readCalendars } from "../calendars/calendars.ts";
import type { FlowGraph } from "../model.ts";
import { checkShape } from "../read/check-shape.ts";
import { readDocument } from "../read/document.ts";
import type { Field } from "../read/field.ts";
import { packFields, unpackFields } from "../read/packing.ts";
import type { Problem } from "../read/problem.ts";
import { Source, unlessGivenUp } from "../read/source.ts";
import { Code, type CodeList } from "../values/code.ts";
import { type Input, readInputs } from "../values/declarations.ts";
import { Scope } from "../values/scope.ts";
import { Values } from "../values/values.ts";
import { Bodies } from "./body.ts";
import { compileGraph } from "./compile.ts";
import { ComputedInputs } from "./computed-input.ts";
import { reportHostUses } from "./host-uses.ts";
import { type NameRun, readKeyAndLabels } from "./key-and-labels.ts";
import { checkListedFiles, type FlowFile, listOfFiles } from "./listed-files.ts";
import { flowShape } from "./schema.ts";
import { surroundingsOf } from "./surroundings.ts";
import { readTriggers, type Trigger, withExpressions } from "./triggers.ts";

/** What the catalog keeps of a flow. */
export interface Declarations {
  name: string;
  description?: string;
  inputs: Record<string, Input>;
  triggers: Record<string, Trigger>;
  alerts: Record<string, Alert>;
  /** The names of those that it reads. */
  settings?: string[];
}

export interface Flow extends Declarations {
  /** The flows that it calls by a fixed name. */
  calls: string[];
  hasSecretTasks: boolean;
  nameRun?: NameRun;
  /** Whether `loadSandbox` must have resolved before the graph is stepped. */
  needsSandbox: boolean;
  /** About how much of the heap it takes. */
  bytes: number;
  graph: FlowGraph;
}

export interface LoadOptions {
  /** Shown in messages. Without its folder and extension, it is the flow's default name. */
  file: string;
  /** Where commands run, and the base of a relative `cwd`. Without it, that is left to the executor. */
  folder?: string;
  release?: Release;
  calendars?: CalendarDates;
  files?: FlowFile[];
  /** The namespace that it is for, if that is not allowed the server's host. */
  guarded?: string;
  limits: Limits;
}

/** `named` is the name that the text gives, whatever else is wrong with it. */
export type Loaded = { named?: string } & (
  | { flow: Flow; problems: []; pack(): PackedFlow }
  | { flow: undefined; problems: Problem[]; pack?: never }
);

/** All of a flow that is data. It has lists of pairs, since an object would put names such as `1` first. */
interface FlowData extends Omit<Declarations, "triggers"> {
  triggers: [string, Trigger][];
  calendars: [string, Calendar][];
}

/** What is slow to work out of a stored flow, in a form that can come from another thread. */
export interface PackedFlow {
  fields: string[];
  data: string;
  code: CodeList;
  bytes: number;
}

const BYTES_PER_SYMBOL = 250;

export function loadFlow(text: string, options: LoadOptions): Loaded {
  const source = new Source(options.file, text);
  const root = readDocument(source, options.limits);
  const read = root && unlessGivenUp(() => readFlow(root, options, options.limits));
  const [{ problems }, named] = [source, root?.get("name")?.text];
  return read && problems.length === 0
    ? { named, flow: read.flow, pack: read.pack, problems: [] }
    : { named, flow: undefined, problems };
}

/** As JSON, which keeps exact numbers. */
export function declarationsText({ name, description, inputs, triggers, alerts, settings }: Declarations): string {
  return stringifyJson({ name, description, inputs, triggers, alerts, settings });
}

export function loadSavedFlow(text: string, options: LoadOptions): Flow {
  return readFlow(savedDocument(text, options), options, NO_LIMITS).flow;
}

export function packSavedFlow(text: string, options: LoadOptions): PackedFlow {
  return readFlow(savedDocument(text, options), options, NO_LIMITS).pack();
}

export function* unpackSavedFlow(packed: PackedFlow, text: string, options: LoadOptions): Sliced<Flow> {
  const root = yield* unpackFields(packed.fields, new Source(options.file, text, "saved"));
  const code = new Code();
  yield* code.compileAhead(packed.code);
  const data = parseJson(packed.data) as unknown as FlowData;
  return { ...(yield* compileFlow(root, data, code, options, NO_LIMITS)), bytes: packed.bytes };
}

/** Limits and checks apply to saving. What was saved keeps its meaning, whatever has been lowered or added since. */
function savedDocument(text: string, { file }: LoadOptions): Field {
  const root = readDocument(new Source(file, text, "saved"), NO_LIMITS);
  if (!root) throw new Error(`The stored text of ${file} is damaged`);
  return root;
}

/** `bounds` are for the text, and `limits` for its runs. */
function readFlow(root: Field, options: LoadOptions, bounds: Limits): { flow: Flow; pack(): PackedFlow } {
  const [data, code] = [readData(root, options, bounds), new Code()];
  const compiled = atOnce(compileFlow(root, data, code, options, bounds));
  if (options.guarded) reportHostUses(root, compiled.graph, new Guard(options.guarded));
  const { symbols, days, text } = root.source;
  // The text is kept whole, and again in its fields. A day takes about a tenth of what a symbol does.
  const bytes = Math.ceil((symbols + days / 10) * BYTES_PER_SYMBOL) + 2 * text.length;
  return {
    flow: { ...compiled, bytes },
    pack: () => ({ fields: packFields(root), data: stringifyJson(data), code: code.list, bytes }),
  };
}

function readData(root: Field, { file, folder, calendars: filed, files = [] }: LoadOptions, bounds: Limits): FlowData {
  const section = root.get("tasks");
  const excess = [...(section?.entries.values() ?? [])][bounds.tasks];
  if (excess) root.source.giveUp(excess.key.offset, "limit", `${overLimit("The number of tasks", "tasks", bounds)}.`);
  if (!root.source.isSaved) checkShape(root, flowShape(), "A flow");
  if (section?.entries.size === 0) section.report("task.missing", 'Add a task, such as "hello: { run: echo hello }".');
  const name = root.get("name")?.text ?? parse(file).name;
  if (!root.get("name") && !FLOW_NAME.test(name)) {
    root.report("name.invalid", `The file's name cannot be a flow's name. Give it a "name".`);
  }

  if (!root.source.isSaved) checkListedFiles(root, files, bounds);
  const inputs = readInputs(root.get("inputs"));
  const calendars = readCalendars(root.get("calendars"), filed, bounds);
  const around = surroundingsOf(root, { folder, calendars }, bounds);
  return {
    name,
    description: root.get("description")?.text,
    inputs: Object.fromEntries(inputs),
    calendars: [...calendars],
    triggers: [...readTriggers(root.get("triggers"), { ...around, inputs, hasKey: root.entries.has("key") })],
    alerts: readAlerts(root, around),
  };
}

function* compileFlow(
  root: Field,
  data: FlowData,
  code: Code,
  { folder, release, files = [], limits }: LoadOptions,
  bounds: Limits,
): Sliced<Omit<Flow, "bytes">> {
  const { name, description, inputs, alerts } = data;
  const calendars = new Map(data.calendars);
  const settings = new Set(Object.values(alerts).flatMap(({ target }) => target.settings ?? []));
  const computed = new ComputedInputs(calendars, code, limits, settings);
  const triggers = new Map<string, Trigger>();
  for (const [key, trigger] of data.triggers) {
    triggers.set(key, withExpressions(trigger, root.get("triggers")?.get(key), computed));
    yield;
  }
  const namesIn = (key: string): Set<string> => new Set(root.get(key)?.entries.keys());
  const naming = new ComputedInputs(calendars, code, limits, settings, namesIn("inputs"));
  const nameRun = readKeyAndLabels(root, naming);
  const scope = new Scope({ inputs: namesIn("inputs"), vars: namesIn("vars"), calendars, triggers, settings });
  const list = files.length > 0 ? listOfFiles(files).sha256 : undefined;
  const context = {
    values: new Values(scope, code, bounds),
    // With its own files, a flow works in the run's folder, however it was deployed.
    ...(list ? { folder: undefined, flowFiles: () => list } : { folder, release: release && (() => release) }),
    calls: new Set<string>(),
    secretVerbs: new Set<string | undefined>(),
  };
  const graph = yield* compileGraph(root, triggers, new Bodies(scope, context, bounds), limits);
  if (!root.source.isSaved) scope.check();
  return {
    name,
    description,
    inputs,
    triggers: Object.fromEntries(triggers),
    alerts,
    settings: settings.size > 0 ? [...settings] : undefined,
    calls: [...context.calls],
    hasSecretTasks: context.secretVerbs.size > 0,
    needsSandbox: context.values.needsSandbox || computed.needsSandbox || naming.needsSandbox,
    nameRun,
    graph,
  };
}
