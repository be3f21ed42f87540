import { LineCounter } from "yaml";
import { type Json, member, parseJson } from "../../expressions/json.ts";
import { type FlowSource, InvalidFlow } from "../../flow/dialect.ts";
import { formatProblems, normalizeText } from "../../flow/problem.ts";
import {
  type DefinitionContext,
  readTaskDef,
  readWorkflowDef,
  type TaskDef,
  type WorkflowDef,
} from "../schemas/definitions.ts";
import { Invalid, type Violation } from "../schemas/invalid.ts";
import { locator, syntaxMistake } from "./positions.ts";

export type Definitions = { workflows: WorkflowDef[]; taskDefs: TaskDef[] };

/** One definition in a file, as yet unchecked. */
export interface Entry {
  readonly owner: DefinitionFile;
  readonly kind: keyof Definitions;
  readonly name: string;
  readonly json: Json;
  /** Its place in the file, as the beginning of a violation's path. */
  readonly path: string;
}

/** A task definition has none of these. */
const WORKFLOW_KEYS = ["tasks", "version", "schemaVersion", "inputParameters", "outputParameters"];

/** A JSON file that holds a workflow or task definition, or a list of them. */
export class DefinitionFile {
  readonly file: string;
  readonly entries: Entry[];
  private readonly text: string;

  /** Throws for text that is not JSON. */
  constructor({ file, source }: FlowSource) {
    this.file = file;
    this.text = normalizeText(source);
    const content = this.parse();
    this.entries = [content].flat().map((json, index) => ({
      owner: this,
      kind: isWorkflow(json) ? "workflows" : "taskDefs",
      name: String(member(json, "name")),
      json,
      path: Array.isArray(content) ? `[${index}]` : "",
    }));
  }

  /** Reads some of its entries, or throws with all their mistakes. Its own task definitions come before the context's. */
  read(context: DefinitionContext, entries: Entry[] = this.entries): Definitions {
    const violations: Violation[] = [];
    const readAll = <T>(kind: Entry["kind"], reader: (json: Json) => T): T[] =>
      entries.flatMap((entry) => {
        try {
          return entry.kind === kind ? [reader(entry.json)] : [];
        } catch (error) {
          if (!(error instanceof Invalid)) throw error;
          for (const { path, message } of error.violations)
            violations.push({ path: `${entry.path}.${path}`, message: path ? `${path}: ${message}` : message });
          return [];
        }
      });
    const taskDefs = readAll("taskDefs", readTaskDef);
    const own = new Map(taskDefs.map((def) => [def.name, def]));
    const taskDef = (name: string): TaskDef | undefined => own.get(name) ?? context.taskDef(name);
    const workflows = readAll("workflows", (json) => readWorkflowDef(json, { limits: context.limits, taskDef }));
    if (violations.length === 0) return { workflows, taskDefs };
    const locate = locator(this.text);
    throw this.refusal(
      "conductor.invalid",
      violations.map(({ path, message }) => ({ offset: locate(path), message })),
    );
  }

  private parse(): Json {
    try {
      return parseJson(this.text);
    } catch {
      const { offset, message } = syntaxMistake(this.text);
      throw this.refusal("conductor.syntax", [{ offset, message: `This is not JSON: ${message}.` }]);
    }
  }

  private refusal(code: string, mistakes: { offset: number; message: string }[]): InvalidFlow {
    const lines = new LineCounter();
    for (const { index } of `\n${this.text}`.matchAll(/\n/g)) lines.addNewLine(index);
    const problems = mistakes
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, message }) => {
        const { line, col: column } = lines.linePos(offset);
        return { code, message, file: this.file, line, column };
      });
    return new InvalidFlow(formatProblems(problems, this.text), problems);
  }
}

/** One whose `tasks` is misspelled is still a workflow, so that the mistake is found. */
function isWorkflow(json: Json): boolean {
  const isTaskList = (value: Json): boolean => Array.isArray(value) && !!member(value[0], "taskReferenceName");
  return Object.entries(json ?? {}).some(([key, value]) => WORKFLOW_KEYS.includes(key) || isTaskList(value));
}
