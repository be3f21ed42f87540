import {
  compileBody,
  compileExpression,
  type Expression,
  ExpressionSyntaxError,
} from "../../expressions/expression.ts";
import { parseJson, stringifyJson } from "../../expressions/json.ts";
import type { Sliced } from "../../expressions/slices.ts";
import { compileTemplate, type Template } from "../../expressions/template.ts";

/** A script runs elsewhere, so all that is kept of it is data. */
type Script = Pick<Expression, "code" | "references">;

/** The texts that one thread has compiled, for another to compile ahead. Each script comes with its JSON. */
export interface CodeList {
  expressions: string[];
  templates: string[];
  scripts: [text: string, json: string][];
}

/** The JavaScript of one flow. Each text is compiled once, however often it is written or aliased. */
export class Code {
  private readonly expressions = new Map<string, Expression>();
  private readonly templates = new Map<string, Template>();
  private readonly scripts = new Map<string, Script>();

  readonly expression = remembering(this.expressions, compileExpression);
  readonly template = remembering(this.templates, compileTemplate);
  readonly script = remembering(this.scripts, (text): Script => {
    const { code, references } = compileBody(text);
    return { code, references };
  });

  get list(): CodeList {
    return {
      expressions: [...this.expressions.keys()],
      templates: [...this.templates.keys()],
      scripts: [...this.scripts].map(([text, script]) => [text, stringifyJson(script)]),
    };
  }

  /** After this, a task with thousands of expressions is quick to compile. */
  *compileAhead({ expressions, templates, scripts }: CodeList): Sliced<void> {
    for (const [texts, compile] of [
      [expressions, this.expression],
      [templates, this.template],
    ] as const) {
      for (const text of texts) {
        try {
          compile(text);
        } catch (error) {
          // It nests too deeply for this thread's smaller stack, which is told where the text is used.
          if (!(error instanceof ExpressionSyntaxError)) throw error;
        }
        yield;
      }
    }
    for (const [text, json] of scripts) {
      this.scripts.set(text, parseJson(json) as unknown as Script);
      yield;
    }
  }
}

function remembering<T>(known: Map<string, T>, compile: (text: string) => T): (text: string) => T {
  return (text) => {
    const compiled = known.get(text) ?? compile(text);
    known.set(text, compiled);
    return compiled;
  };
}
