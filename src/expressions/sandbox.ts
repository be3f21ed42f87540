import { BUSINESS_DAYS } from "./business-days.ts";
import type { Ending, Interpreter, Job } from "./interpreter.ts";
import { ExactNumber, type Json, type JsonObject, parseJson, stringifyJson } from "./json.ts";
import { type Limits, overLimit } from "./limits.ts";
import { nullIfLate, runOrOffload } from "./offload.ts";
import { OutOfTime } from "./time-limit.ts";

/** Adds up what evaluations cost, in instructions or their like. The same requests always give the same sum. */
export interface Meter {
  work: number;
}

export interface ScriptRequest {
  code: string;
  globals: JsonObject;
  nowMs: number;
  seed: number;
  meter?: Meter;
  /** Keeps the result's undefined members, as null. JSON would leave them out. */
  undefinedAsNull?: boolean;
}

export class ScriptError extends Error {
  constructor(
    message: string,
    /** Time, memory or stack ran out. */
    readonly limit = false,
  ) {
    super(message);
  }
}

// A step holds up every other run, so it gets a small part of what a script task could do in the same `scriptMs`.
const STEP_INSTRUCTIONS_PER_MS = 250;
/** Far more than a call itself costs, since the time spent inside built-ins cannot be counted. */
const WORK_PER_CALL = 62_500;
const MAX_MESSAGE_LENGTH = 2000;

let loading: { heapBytes: number; done: Promise<void> } | undefined;
let interpreter: Interpreter | undefined;

/** Must have resolved before `evaluate` is called. */
export function loadSandbox(limits: Limits): Promise<void> {
  if (!loading || loading.heapBytes < limits.scriptBytes) {
    const load = async (earlier: Promise<void> | undefined): Promise<void> => {
      await earlier;
      interpreter = await (await import("./interpreter.ts")).Interpreter.load(limits.scriptBytes);
    };
    loading = { heapBytes: limits.scriptBytes, done: load(loading?.done) };
  }
  return loading.done;
}

/** The value of the last statement, under a budget of instructions, so that a request always ends the same way. */
export function evaluate(request: ScriptRequest, limits: Limits): Json | undefined {
  const { nowMs, meter } = request;
  const job = { nowMs, heapBytes: limits.scriptBytes, instructions: limits.scriptMs * STEP_INSTRUCTIONS_PER_MS };
  const text = textOf(request);
  try {
    // A built-in such as `indexOf` is one instruction however long it takes, so there is a limit on time too.
    const { ending, instructionsRun } = runOrOffload(
      { thread: "#expression-thread", text: `${JSON.stringify([limits.scriptMs, job])}\n${text}` },
      limits.scriptMs,
      () => run({ ...job, text }),
    );
    if (meter) meter.work += WORK_PER_CALL + instructionsRun + text.length;
    return resultOf(ending, limits);
  } catch (error) {
    if (!(error instanceof OutOfTime)) throw error;
    if (meter) meter.work += job.instructions;
    throw new ScriptError(overLimit("The script's time", "scriptMs", limits), true);
  }
}

/** Does on another thread what `evaluate` had no time for. */
export function answerJob(text: string): Reply | null {
  const lineEnd = text.indexOf("\n");
  const [limitMs, job] = JSON.parse(text.slice(0, lineEnd));
  return nullIfLate(limitMs, () => run({ ...job, text: text.slice(lineEnd + 1) }));
}

/** For a thread that is ended from outside when its time is up. */
export function evaluateUntimed(request: ScriptRequest, limits: Limits): Json | undefined {
  const job = { nowMs: request.nowMs, heapBytes: limits.scriptBytes, instructions: Number.POSITIVE_INFINITY };
  return resultOf(run({ ...job, text: textOf(request) }).ending, limits);
}

function textOf({ code, globals, seed, undefinedAsNull }: ScriptRequest): string {
  return stringifyJson({
    code: Object.hasOwn(globals, "calendars") ? BUSINESS_DAYS + code : code,
    globals,
    undefinedAsNull,
    seed: String(seed),
    integers: bigIntegers(globals, [], []),
  });
}

type Reply = { ending: Ending; instructionsRun: number };

function run(job: Job): Reply {
  if (!interpreter) throw new Error("loadSandbox() has not finished");
  return { ending: interpreter.run(job), instructionsRun: interpreter.instructionsRun };
}

type Placed = [path: string[], digits: string];

function bigIntegers(value: Json | undefined, path: string[], found: Placed[]): Placed[] {
  if (value instanceof ExactNumber) {
    if (/^-?\d+$/.test(value.text)) found.push([[...path], value.text]);
  } else if (typeof value === "object" && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      path.push(key);
      bigIntegers(item, path, found);
      path.pop();
    }
  }
  return found;
}

function resultOf(ending: Ending, limits: Limits): Json | undefined {
  if (ending.kind === "exhausted") throw exhausted(ending.resource, limits);
  if (ending.kind === "returned") return ending.text === "" ? undefined : parseJson(ending.text);
  const message = String(parseJson(ending.text));
  if (/^(Internal|Syntax)Error: stack overflow/.test(message)) throw exhausted("stack", limits);
  if (/^InternalError: (out of memory|string too long)/.test(message)) throw exhausted("memory", limits);
  throw new ScriptError(message.slice(0, MAX_MESSAGE_LENGTH));
}

function exhausted(resource: "instructions" | "memory" | "stack", limits: Limits): ScriptError {
  const messages = {
    instructions: `${overLimit("The expression's work", "scriptMs", limits)}; a script task may do more`,
    memory: overLimit("The script's memory", "scriptBytes", limits),
    stack: "The script ran out of stack: its calls or data nest too deeply",
  };
  return new ScriptError(messages[resource], true);
}
