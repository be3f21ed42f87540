import { type Expression, ExpressionSyntaxError } from "../../expressions/expression.ts";
import { isObject, type Json, type JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import { ScriptError } from "../../expressions/sandbox.ts";
import { EvaluationError, type Template, valuesOf } from "../../expressions/template.ts";
import type { Calendar } from "../calendars/calendars.ts";
import type { Field } from "../read/field.ts";
import type { Code } from "../values/code.ts";
import { TRIGGER_MEMBERS } from "../values/fired.ts";
import { InputError } from "../values/inputs.ts";
import { lookupIn } from "../values/sealing.ts";
import { noteSetting } from "../values/settings.ts";
import { canonical, reportSyntax } from "../values/values.ts";

/** Works out one value of a trigger's `input`. It throws an InputError. */
export type ComputeInput = (
  seen: { trigger: JsonObject; run: JsonObject; settings: JsonObject; inputs?: JsonObject },
  nowMs: number,
) => Json;

/** Compiles triggers' expressions or, given `inputs`, a key and labels. There is no run yet, so they see less than other expressions do. */
export class ComputedInputs {
  needsSandbox = false;
  private readonly calendars: Record<string, Calendar>;
  private readonly known: Map<string, ReadonlySet<string>>;

  constructor(
    calendars: ReadonlyMap<string, Calendar>,
    private readonly code: Code,
    private readonly limits: Limits,
    private readonly settings: Set<string>,
    inputs?: ReadonlySet<string>,
  ) {
    this.calendars = Object.fromEntries(calendars);
    this.known = new Map([
      ["trigger", TRIGGER_MEMBERS],
      ["run", new Set(["time"])],
      ["calendars", new Set(calendars.keys())],
    ]);
    if (inputs) this.known.set("inputs", inputs);
  }

  compile(field: Field): ComputeInput {
    if (!field.hasTemplate) return () => field.value;
    if (field.form === "list") {
      const items = field.items.map((item) => this.compile(item));
      return (...given) => items.map((item) => item(...given));
    }
    if (field.form === "map") {
      const parts = field.pairs().map(([key, part]) => ({ key, compute: this.compile(part) }));
      return (...given) => Object.fromEntries(parts.map(({ key, compute }) => [key, compute(...given)]));
    }
    return this.evaluator(field, this.code.template);
  }

  /** For a key or label. It gives text, or else the null, list or map that an expression in it gave. */
  compileText(field: Field): ComputeInput {
    if (!field.hasTemplate || field.form !== "scalar") return () => field.text;
    return this.evaluator(field, (text): Template => {
      const template = this.code.template(text);
      return { ...template, evaluate: (...given) => joined(valuesOf(template, ...given)) };
    });
  }

  /** For a field that is JavaScript as it stands. */
  compileBare(field: Field): ComputeInput {
    return typeof field.value === "string" ? this.evaluator(field, this.code.expression) : () => field.value;
  }

  private evaluator(field: Field, compiler: (text: string) => Template | Expression): ComputeInput {
    const code = this.parse(field, compiler);
    if (!code) return () => field.value;
    return (seen, nowMs) => {
      const lookup = lookupIn({ ...seen, calendars: this.calendars });
      const refuse = (message: string, offset = 0): Error => new InputError(field.error(message, offset).message);
      try {
        const value = code.evaluate(lookup, { nowMs, seed: nowMs + field.offset }, this.limits);
        if (value === undefined) throw refuse(`${field.text.trim()} is undefined`);
        return value;
      } catch (error) {
        if (error instanceof EvaluationError) throw refuse(error.message, error.offset);
        throw error instanceof ScriptError ? refuse(`${field.text.trim()} failed: ${error.message}`) : error;
      }
    };
  }

  private parse<T extends Template | Expression>(field: Field, compiler: (text: string) => T): T | undefined {
    const sees = this.known.has("inputs") ? "A key or label sees inputs," : "A trigger sees";
    try {
      const code = compiler(field.text);
      this.needsSandbox ||= code.needsSandbox;
      for (const { path, offset } of code.references) {
        const [root = "", name] = path;
        const members = this.known.get(root);
        if (root === "settings") noteSetting(this.settings, field, { path, offset });
        else if (!members)
          field.report("name.unknown", `${sees} trigger, run.time, settings and calendars, not "${root}".`, offset);
        else if (name !== undefined && !members.has(name))
          field.reportUnknown(root === "inputs" ? "input" : "property", name, members, offset);
      }
      return code;
    } catch (error) {
      if (!(error instanceof ExpressionSyntaxError)) throw error;
      reportSyntax(field, error);
      return undefined;
    }
  }
}

/** The number 1042 and the text "1042" are written alike. A null is not written, since unrelated runs would share "c-null". */
export function joined(values: Json[]): Json {
  const other = values.find((value) => value === null || Array.isArray(value) || isObject(value));
  return other !== undefined
    ? other
    : values.map((value) => (typeof value === "string" ? value : canonical(value))).join("");
}
