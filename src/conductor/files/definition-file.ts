import { isObject, type Json, member } from "../../expressions/json.ts";
import { DEFAULT_LIMITS, payloadProblem } from "../../expressions/limits.ts";
import { OverLimit, readJsonAtOnce } from "../../expressions/read-json.ts";
import { type FlowSource, InvalidFlow } from "../../flow/compile/checked.ts";
import { isWorkflow } from "../../flow/files/conductor-file.ts";
import { formatProblems, normalizeText } from "../../flow/read/problem.ts";
import { Source } from "../../flow/read/source.ts";
import {
  type DefinitionContext,
  readTaskDef,
  readWorkflowDef,
  type TaskDef,
  type WorkflowDef,
} from "../schemas/definitions.ts";
import { Invalid, MAX_VIOLATIONS, type Violation } from "../schemas/invalid.ts";
import { locator, syntaxMistake } from "./positions.ts";

export type Definitions = { workflows: WorkflowDef[]; taskDefs: TaskDef[] };

/** One definition in a file, as yet unchecked. */
export interface Entry {
  readonly owner: DefinitionFile;
  readonly kind: keyof Definitions;
  /** Empty if it has none. */
  readonly name: string;
  readonly json: Json;
  /** Its place in the file, as the beginning of a violation's path. */
  readonly path: string;
}

const MAX_ENTRIES = 100_000;

/** A JSON file that holds a workflow or task definition, or a list of them. */
export class DefinitionFile {
  readonly file: string;
  readonly entries: Entry[];
  private readonly text: string;

  /** Throws for text that is not JSON, or too long a list. */
  constructor({ file, source }: FlowSource, limits = DEFAULT_LIMITS) {
    this.file = file;
    this.text = normalizeText(source);
    const tooMany = (): InvalidFlow =>
      this.refusal("limit", [{ offset: 0, message: `A file may hold at most ${MAX_ENTRIES} definitions.` }]);
    let content: Json;
    try {
      // Each definition is held to the limits when it is read.
      content = readJsonAtOnce(this.text, "The file", limits, 1);
    } catch (error) {
      if (error instanceof OverLimit) throw tooMany();
      const { offset, message } = syntaxMistake(this.text);
      throw this.refusal("conductor.syntax", [{ offset, message: `This is not JSON: ${message}.` }]);
    }
    if (Array.isArray(content) && content.length > MAX_ENTRIES) throw tooMany();
    this.entries = [content].flat().map((json, index) => ({
      owner: this,
      kind: isWorkflow(json) ? "workflows" : "taskDefs",
      name: nameOf(json),
      json,
      path: Array.isArray(content) ? `[${index}]` : "",
    }));
  }

  /** Reads some of its entries, or throws with all their mistakes. Its own task definitions come before the context's. */
  read(context: DefinitionContext, entries: Entry[] = this.entries): Definitions {
    const { violations, ...definitions } = this.tryToRead(context, entries);
    if (violations.length === 0) return definitions;
    const locate = locator(this.text);
    throw this.refusal(
      "conductor.invalid",
      violations.map(({ path, message }) => ({ offset: locate(path), message })),
    );
  }

  /** Gives what is sound, and does not look for the places of the mistakes, which takes reading the whole file. */
  tryToRead(context: DefinitionContext, entries: Entry[]): Definitions & { violations: Violation[] } {
    const violations: Violation[] = [];
    const readAll = <T>(kind: Entry["kind"], reader: (json: Json) => T): T[] =>
      entries.flatMap((entry) => {
        try {
          return entry.kind === kind && violations.length < MAX_VIOLATIONS ? [reader(entry.json)] : [];
        } catch (error) {
          if (!(error instanceof Invalid)) throw error;
          for (const { path, message } of error.violations)
            violations.push({ path: `${entry.path}.${path}`, message: path ? `${path}: ${message}` : message });
          return [];
        }
      });
    const taskDefs = readAll("taskDefs", (json) => {
      const message = payloadProblem("The definition", json, context.limits);
      if (message) throw new Invalid([{ path: "", message }]);
      return readTaskDef(json);
    });
    const own = new Map(taskDefs.map((def) => [def.name, def]));
    const taskDef = (name: string): TaskDef | undefined => own.get(name) ?? context.taskDef(name);
    const workflows = readAll("workflows", (json) => readWorkflowDef(json, { limits: context.limits, taskDef }));
    return { workflows, taskDefs, violations };
  }

  private refusal(code: string, mistakes: { offset: number; message: string }[]): InvalidFlow {
    const source = new Source(this.file, this.text);
    for (const { offset, message } of mistakes) source.report(offset, code, message);
    const { problems } = source;
    return new InvalidFlow(formatProblems(problems, this.text), problems);
  }
}

function nameOf(json: Json): string {
  const name = member(json, "name") ?? "";
  return isObject(name) || Array.isArray(name) ? "" : String(name);
}
