import { isCleanupScope, UNDO, undoneBy } from "../../engine/cleanup.ts";
import type { StepView } from "../../engine/kind.ts";
import { itemsOf } from "../../engine/kinds/containers.ts";
import { type Attempt, ROOT_TOKEN, type Token } from "../../engine/run.ts";
import type { Lookup, Reference } from "../../expressions/expression.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import { SECRET_NAME } from "../../expressions/secret-name.ts";
import { advice, nearest } from "../../expressions/suggest.ts";
import type { Calendar } from "../calendars/calendars.ts";
import type { Field } from "../read/field.ts";
import { firedOf, TRIGGER_MEMBERS, type TriggerKindAndZone, timeOf, triggerFacts } from "./fired.ts";
import { chosenAgent } from "./group-agent.ts";
import { noteSetting } from "./settings.ts";
import { taskKey } from "./task-key.ts";

const WORK_PER_LOOK = 20;
const ROOTS = ["inputs", "vars", "tasks", "trigger", "run", "calendars"];
const TASK_MEMBERS = new Set(["status", "output", "error", "files", "agent"]);
const OWN_MEMBERS = new Set(["key"]);
const RUN_MEMBERS = new Set(["id", "time"]);

/** One level of tasks as they are written. Expressions see their own level and those around it. */
export interface Level {
  readonly outer: Level | undefined;
  readonly tasks: ReadonlySet<string>;
  /** What the level's `each` calls its item. */
  readonly item?: string;
  /** For the `finally` or `undo` of a group: the group's tasks. */
  readonly beside?: ReadonlySet<string>;
}

/** Where an expression is written. */
export interface Site {
  readonly level: Level;
  /** The task whose setting it is. An edge has none, nor has the flow's own setting. */
  readonly task?: string;
}

/** An `each` may not call its item by these. It may by `task` or `settings`, which then means the item. */
export const RESERVED_NAMES = new Set([...ROOTS, "secrets"]);

function levelsOf(level: Level | undefined): Level[] {
  return level ? [level, ...levelsOf(level.outer)] : [];
}

const visibleTasks = new WeakMap<Level, Set<string>>();

function tasksAt(level: Level): Set<string> {
  const names =
    visibleTasks.get(level) ?? new Set(levelsOf(level).flatMap(({ tasks, beside = [] }) => [...tasks, ...beside]));
  visibleTasks.set(level, names);
  return names;
}

/** The token of the level around. That of the run's `finally` has no attempt above it. */
function outerToken(step: StepView, token: Token): Token {
  return step.attempt(token.parent)?.token ?? ROOT_TOKEN;
}

/** In an undo, `undone` is the attempt that it takes back, or the container at this level that holds that. */
function findTask(
  step: StepView,
  token: Token,
  level: Level | undefined,
  name: string,
  undone?: Attempt,
): Attempt | undefined {
  if (!level) return undefined;
  if (level.tasks.has(name)) {
    const latest = (token.split ? step.latestOfToken(name, token) : undefined) ?? step.latestInScope(name, token);
    const isLater = undone && latest && latest.seq > undone.seq;
    // Looking for a task that came only after a loop would take each round's undo through all rounds before it.
    return isLater && (name === undone.task || isRevisit(step, latest))
      ? (seenBy(step, undone, name) ?? latest)
      : latest;
  }
  if (level.beside?.has(name) && isCleanupScope(token)) return step.latestInScope(name, { ...token, index: 0 });
  const around = undone || token.index === UNDO ? step.attempt(token.parent) : undefined;
  return findTask(step, outerToken(step, token), level.outer, name, around);
}

function isRevisit(step: StepView, attempt: Attempt): boolean {
  return [attempt, ...step.splitsAbove(attempt.token)].some(({ visit }) => visit > 1);
}

/** The task's last attempt on the way that led to this one, which may be that itself. */
function seenBy(step: StepView, attempt: Attempt, name: string, stop = attempt.token.parent): Attempt | undefined {
  for (let at: Attempt | undefined = attempt; at && at.seq !== stop; at = step.attempt(at.from)) {
    step.work += WORK_PER_LOOK;
    if (at.task === name) return at;
    for (const { last } of step.nodeOf(at).kind.branchEnds?.(step, at) ?? []) {
      const found = seenBy(step, last, name, at.seq);
      if (found) return found;
    }
  }
  return undefined;
}

function findItem(step: StepView, token: Token, level: Level | undefined, name: string): Json | undefined {
  if (!level) return undefined;
  const each = level.item === name ? step.attempt(token.parent) : undefined;
  return each ? itemsOf(each)[token.index] : findItem(step, outerToken(step, token), level.outer, name);
}

/** Tells the item of the nearest `each` from all others in the run. */
export function itemPlace(step: StepView, token: Token, level: Level | undefined): string | undefined {
  if (!level) return undefined;
  return level.item ? `${token.parent}-${token.index}` : itemPlace(step, outerToken(step, token), level.outer);
}

interface Declared {
  inputs: ReadonlySet<string>;
  vars: ReadonlySet<string>;
  calendars: ReadonlyMap<string, Calendar>;
  /** Collects those that the flow names. */
  settings: Set<string>;
  triggers: ReadonlyMap<string, TriggerKindAndZone>;
}

/** The names that a flow's expressions can see: checked as it loads, and looked up as it runs. */
export class Scope {
  readonly reads: { field: Field; reference: Reference; site: Site }[] = [];
  private readonly writes: Field[] = [];
  /** While the first variables are compiled: those above the one at hand. Nothing else has a value by then. */
  varsSoFar: Set<string> | undefined;
  /** All that the flow names. */
  readonly secrets = new Set<string>();
  /** While settings that may have secrets are compiled: those of the task so far. */
  taskSecrets: Set<string> | undefined;
  /** What is being compiled. */
  site: Site = { level: { outer: undefined, tasks: new Set() } };

  constructor(private readonly declared: Declared) {}

  noteReads(field: Field, references: Reference[]): void {
    for (const reference of references) {
      const [root, name] = reference.path;
      if (root === "secrets") {
        this.noteSecret(field, reference);
        continue;
      }
      if (root === "settings" && !levelsOf(this.site.level).some(({ item }) => item === root)) {
        noteSetting(this.declared.settings, field, reference);
        continue;
      }
      const isEarly = root === "tasks" || (root === "vars" && name !== undefined && !this.varsSoFar?.has(name));
      if (this.varsSoFar && isEarly) {
        const fix = "A variable's first value can use inputs and the variables above it.";
        const read = reference.path.slice(0, 2).join(".");
        field.report("name.early", `${read} has no value yet. ${fix}`, reference.offset);
      } else this.reads.push({ field, reference, site: this.site });
    }
  }

  private noteSecret(field: Field, { path: [, name], offset }: Reference): void {
    if (!this.taskSecrets) {
      const places = "the settings of run, http, sql, mail, publish, llm and script, or a worker's input";
      field.report("secret.misplaced", `A secret would be stored here. Use it only in ${places}.`, offset);
    } else if (name === undefined || !SECRET_NAME.test(name))
      field.report("secret.unnamed", "Name one secret, as in secrets.api_key.", offset);
    else for (const names of [this.secrets, this.taskSecrets]) names.add(name);
  }

  /** Notes the keys of a `set`, which may make variables of their own. */
  noteWrites(set: Field): void {
    for (const { key } of set.entries.values()) this.writes.push(key);
  }

  /** Call it once every read and write is noted. */
  check(): void {
    const { inputs, vars: declaredVars } = this.declared;
    const vars = new Set([...declaredVars, ...this.writes.map((key) => key.text)]);
    const members = new Map<string, [noun: string, known: ReadonlySet<string>]>([
      ["inputs", ["input", inputs]],
      ["vars", ["variable", vars]],
      ["calendars", ["calendar", new Set(this.declared.calendars.keys())]],
      ["trigger", ["property", TRIGGER_MEMBERS]],
      ["run", ["property", RUN_MEMBERS]],
      ["task", ["property", OWN_MEMBERS]],
    ]);
    const readVars = new Set<string | undefined>();
    for (const { field, reference, site } of this.reads) {
      const [{ level }, { offset }] = [site, reference];
      const [root = "", name, part] = reference.path;
      if (levelsOf(level).some(({ item }) => item === root)) continue;
      const [noun, known] = root === "tasks" ? ["task", tasksAt(level)] : (members.get(root) ?? []);
      if (root === "vars") readVars.add(name);
      if (!noun || !known) this.reportRoot(field, root, offset, level);
      else if (root === "task" && site.task === undefined)
        field.report(
          "name.misplaced",
          '"task" is known only in the settings of a task. Others are in "tasks".',
          offset,
        );
      else if (name !== undefined && !known.has(name))
        field.reportUnknown(noun, name, known, indexOf(field, reference, 1));
      else if (root === "tasks" && part !== undefined && !TASK_MEMBERS.has(part)) {
        field.reportUnknown("property", part, TASK_MEMBERS, indexOf(field, reference, 2));
      }
    }
    // A new variable that nothing reads, spelled nearly like a declared one, is a slip.
    for (const key of this.writes.filter(({ text }) => !declaredVars.has(text) && !readVars.has(text))) {
      const isSlip = key.source.maySearch() && nearest(key.text, declaredVars) !== undefined;
      if (isSlip) key.reportUnknown("variable", key.text, declaredVars);
    }
  }

  private reportRoot(field: Field, word: string, index: number, level: Level): void {
    const names = { ...this.declared, tasks: tasksAt(level) };
    const holder = (["inputs", "vars", "tasks"] as const).find((root) => names[root].has(word));
    const fix = holder
      ? `Did you mean "${holder}.${word}"?`
      : advice(word, [...ROOTS, "task", "settings", ...levelsOf(level).flatMap(({ item }) => item ?? [])]);
    const quotes = field.text === word ? ` This is JavaScript, so text is written "'${word}'".` : "";
    field.report("name.unknown", `Unknown name "${word}". ${fix}${quotes}`, index);
  }

  /** What a token sees. `tasks` is put together only for an expression that uses it whole, as that reads them all. */
  lookup(step: StepView, token: Token, references: Reference[], { level, task: own }: Site): Lookup {
    const task = (name: string): Json | undefined => {
      const attempt = findTask(step, token, level, name);
      // A task's `finally` sees how the task itself ended.
      const ending = attempt?.cleaning ?? attempt;
      if (!attempt || !ending) return undefined;
      const { files, undo } = attempt;
      const output = undo?.isUnknown && undoneBy(step, token)?.seq === attempt.seq ? null : attempt.output;
      const [error, agent] = [ending.error ?? null, chosenAgent(attempt)];
      return { status: ending.status, output, error, ...(files && { files }), ...(agent && { agent }) };
    };
    return (root, key) => {
      if (root !== "tasks") {
        let whole = this.root(step, root) ?? findItem(step, token, level, root);
        if (whole === undefined && root === "task" && own !== undefined) whole = { key: taskKey(step, token, own) };
        if (whole === undefined && root === "settings") whole = step.head.settings;
        return key === undefined ? whole : member(whole, key);
      }
      if (key !== undefined) return task(key);
      const isWhole = references.some(({ path }) => path.length === 1 && path[0] === "tasks");
      const pairs = isWhole ? [...tasksAt(level)].map((name) => [name, task(name)]) : [];
      return Object.fromEntries(pairs.filter(([, seen]) => seen));
    };
  }

  private root({ head }: StepView, root: string): JsonObject | undefined {
    if (root === "inputs") return head.input;
    if (root === "vars") return head.vars;
    if (root === "run") return { id: head.id, time: timeOf(firedOf(head), head.createdAt) };
    if (root === "calendars") return Object.fromEntries(this.declared.calendars);
    if (root === "trigger")
      return triggerFacts(head.trigger, this.declared.triggers.get(head.trigger), firedOf(head), head.createdAt);
    return undefined;
  }
}

/** Where a step of a reference is written. */
function indexOf({ text }: Field, { path, offset }: Reference, step: number): number {
  let index = offset;
  for (let i = 1; i <= step; i++) index = text.indexOf(path[i] ?? "", index + (path[i - 1]?.length ?? 0));
  return Math.max(offset, index);
}
