import { isObject, type Json, type JsonObject, member, parseJson, stringifyJson } from "../../expressions/json.ts";
import { type Limits, payloadProblem } from "../../expressions/limits.ts";
import { inlineLimitMs, offload } from "../../expressions/offload.ts";
import type { Entry } from "./java-text.ts";
import { NotBrief, Resolution, type Roots, STEP_THREAD } from "./resolution.ts";
import { compileTemplate, type Resolve } from "./template.ts";

export type { Roots };

const CODE = /\$\{[^}]*/g;
/** A step has no time to parse more characters than this, so it leaves such a value to another thread. */
const MAX_INLINE_CODE = 128 * 1024;

/** A part with no expression in it stays a value, which every result shares. */
type Compiled = Json | Resolve;

/**
 * Parses the `${...}` in a value once, for resolving many times. Results share their parts with the value and the roots,
 * so none of them may be changed. A missing or malformed path gives null; a limit that is reached throws a RangeError.
 */
export function compileValue(value: Json): (roots: Roots) => Json {
  const isLong = codeLength(value) > MAX_INLINE_CODE;
  let compiled = isLong ? undefined : compile(value);
  if (!isLong && typeof compiled !== "function") return () => compiled as Json;
  return (roots) => {
    const resolution = new Resolution(roots, inlineLimitMs());
    try {
      if (isLong && inlineLimitMs()) throw new NotBrief();
      compiled ??= compile(value);
      return typeof compiled === "function" ? compiled(resolution) : compiled;
    } catch (error) {
      if (!(error instanceof NotBrief)) throw error;
      resolution.work = Number.POSITIVE_INFINITY;
      return resolveOnThread(value, roots);
    } finally {
      if (roots.meter) roots.meter.work += resolution.work;
    }
  };
}

function codeLength(value: Json): number {
  let length = 0;
  if (typeof value === "string" && value.includes("${"))
    for (const [code] of value.matchAll(CODE)) length += code.length;
  else if (Array.isArray(value) || isObject(value))
    for (const inner of Object.values(value)) length += codeLength(inner);
  return length;
}

/** The arguments of `get`, or none for `names`. */
type Question = (string | null)[];
/** `order` is the known order of the value, or for a whole root that of its output. */
type Answer = { value?: Json; order?: Entry[] };
export type ResolutionJob = Pick<Roots, "limits" | "whole"> & {
  value: Json;
  taskId?: string;
  answers: Record<string, Answer>;
};
type Reply = { value?: Json; error?: string; questions: Question[] };

/** Roots are built as they are read, so the other thread says which it lacked, until it has had all. */
function resolveOnThread(value: Json, roots: Roots): Json {
  const job: ResolutionJob = { value, taskId: roots.taskId, limits: roots.limits, whole: roots.whole, answers: {} };
  for (;;) {
    const reply = parseJson(
      offload<string>({ thread: STEP_THREAD, text: stringifyJson(job as unknown as Json) }),
    ) as Reply;
    if (reply.questions.length === 0 && reply.error) throw new RangeError(reply.error);
    if (reply.questions.length === 0) return reply.value ?? null;
    for (const question of reply.questions) {
      const [root, key, inner] = question.map((part) => part ?? undefined);
      const found = root === undefined ? roots.names() : roots.get(root, key, inner);
      const ordered = key === undefined ? member(found, "output") : found;
      job.answers[JSON.stringify(question)] = {
        value: found,
        order: isObject(ordered) ? roots.knownOrder?.(ordered) : undefined,
      };
    }
  }
}

export function answerResolution({ value, taskId, limits, whole, answers }: ResolutionJob): string {
  const [questions, orders] = [new Map<string, Question>(), new Map<Json | undefined, Entry[] | undefined>()];
  function ask(...question: Question): Json | undefined {
    const name = JSON.stringify(question);
    const { value: found, order } = answers[name] ?? {};
    if (!answers[name]) questions.set(name, question);
    if (order) orders.set(question[1] === null ? member(found, "output") : found, order);
    return found;
  }
  const roots: Roots = {
    taskId,
    limits,
    whole,
    get: (root, key, inner) => ask(root, key ?? null, inner ?? null),
    names: () => (ask() ?? []) as string[],
    knownOrder: (object) => orders.get(object),
  };
  try {
    const result = compileValue(value)(roots);
    // Its parts may be shared, so that printing it would never end.
    const error = payloadProblem("The value of ${...}", result, limits);
    return stringifyJson({ value: error ? null : result, error, questions: [...questions.values()] } as Json);
  } catch (error) {
    return stringifyJson({ error: (error as Error).message, questions: [...questions.values()] });
  }
}

export function compileParameters(parameters: JsonObject): (roots: Roots) => JsonObject {
  return compileValue(parameters) as (roots: Roots) => JsonObject;
}

function compile(value: Json): Compiled {
  if (typeof value === "string") return compileTemplate(value);
  if (Array.isArray(value)) return compileList(value);
  return isObject(value) ? compileObject(value) : value;
}

function compileList(list: Json[]): Compiled {
  const items = list.map(compile);
  if (items.every((item, index) => item === list[index])) return list;
  return (resolution) => items.map((item) => (typeof item === "function" ? item(resolution) : item));
}

function compileObject(object: JsonObject): Compiled {
  const changing = Object.entries(object)
    .map(([key, value]) => [key, compile(value)] as const)
    .filter(([key, compiled]) => compiled !== object[key]);
  if (changing.length === 0) return object;
  return (resolution) => {
    // The copy already owns every key, so assigning to `__proto__` sets that key and not the prototype.
    const result = { ...object };
    for (const [key, compiled] of changing)
      result[key] = typeof compiled === "function" ? compiled(resolution) : compiled;
    return result;
  };
}

/** Lets paths read plain data, whose keys are the roots. */
export function rootsIn(data: Json, limits: Limits): Roots {
  const get: Roots["get"] = (root, key) => (key === undefined ? member(data, root) : member(member(data, root), key));
  const shown = isObject(data) ? { names: () => Object.keys(data) } : { names: () => [], whole: data };
  return { get, ...shown, taskId: undefined, limits };
}
