import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { compileBody, compileExpression, ExpressionSyntaxError } from "../../src/expressions/expression.ts";
import { member, parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { evaluate, loadSandbox } from "../../src/expressions/sandbox.ts";
import { compileTemplate, EvaluationError } from "../../src/expressions/template.ts";
import { damaged, fuzz } from "../support/damage.ts";

beforeAll(() => loadSandbox(DEFAULT_LIMITS));

const clock = { nowMs: 0, seed: 1 };
const globals = parseJson(`{
  "inputs": { "a": { "a": null, "text": [1, "xy"] }, "text": "\${{ 1 }}", "id": 9007199254740993, "__proto__": 5 },
  "tasks": { "a": { "output": [1, 2] }, "b": { "output": 3 } },
  "item": ["x", { "a": false }], "word": "abc", "nothing": null
}`);
const lookup = (root, key) => (key === undefined ? member(globals, root) : member(member(globals, root), key));
const valueOfCompiled = (compiled) => compiled.evaluate(lookup, clock, DEFAULT_LIMITS);
const paths = ({ references }) => references.map(({ path }) => path.join("."));

function thrown(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error("Nothing was thrown");
}

test("a path read directly, or from narrowed globals, ends as it does in JavaScript with every global", () => {
  const ending = (work) => {
    try {
      return stringifyJson(work());
    } catch (error) {
      return error.message.split(":")[0];
    }
  };
  const root = fc.constantFrom(...Object.keys(globals), "absent");
  const step = fc.constantFrom(".a", "?.a", "[0]", "?.[1]", ".length", '["text"]', ".id", ".missing");
  const last = fc.constantFrom("", "", "", ".toString");
  fc.assert(
    fc.property(root, fc.array(step, { maxLength: 4 }), last, (name, steps, end) => {
      const expression = compileExpression(name + steps.join("") + end);
      const inSandbox = (given) =>
        ending(() => evaluate({ code: expression.code, globals: given, ...clock }, DEFAULT_LIMITS));
      expect(expression.needsSandbox).toBe(false);
      expect(ending(() => valueOfCompiled(expression))).toBe(inSandbox(globals));
      expect(inSandbox(expression.gather(lookup))).toBe(inSandbox(globals));
    }),
    { seed: 4, numRuns: 1000 },
  );
});

test.each([
  ["{ n: tasks.b.output + 1 } // a comment", { n: 4 }],
  ["(word)", "abc"],
  ["word.toUpperCase() + item.length", "ABC2"],
  ["inputs.__proto__", 5],
  ["inputs.__proto__ + 1", 6],
  ["Math.PI > 3", true],
  ["undefined", undefined],
])("%s has its value in JavaScript", (source, value) => {
  expect(valueOfCompiled(compileExpression(source))).toEqual(value);
});

test("only the members in use are fetched", () => {
  const asked = [];
  const gathered = compileExpression("tasks.a.output.map((n) => n + tasks.a.output[0])").gather((...path) => {
    asked.push(path);
    return lookup(...path);
  });
  expect(asked).toEqual([["tasks", "a"]]);
  expect(gathered).toEqual({ tasks: { a: { output: [1, 2] } } });
});

test.each([
  ["return tasks.a.output[i].x", ["tasks.a.output", "i"]],
  ["return a?.['b c'][0].slice(1)", ["a.b c.0"]],
  ["return { a, b: c, [d]: 1 }", ["a", "c", "d"]],
  ["const { a, b: [c = d], ...e } = f; return a + c + e", ["d", "f"]],
  ["{ let a; var b } return a + b", ["a"]],
  ["return list.map((a, { b }) => a + b) + a", ["list", "a"]],
  ["return f(arguments); function f(a) { return f(a) }", []],
  ["(function f() { f() }); (class C { m() { C } }); f; C", ["f", "C"]],
  ["try {} catch (e) { e } for (const i of x) i; e; i", ["x", "e", "i"]],
  ["top: for (;;) { total = Math.max(1); break top }", ["total"]],
])("the free names of %j are %j", (source, expected) => {
  expect(paths(compileBody(source))).toEqual(expected);
});

test("a body gives what it returns", () => {
  expect(valueOfCompiled(compileBody("const [a, b] = tasks.a.output;\nreturn a + b // sum"))).toBe(3);
  expect(valueOfCompiled(compileBody("word"))).toBeUndefined();
});

test.each([
  [compileExpression, "", 0],
  [compileExpression, "a +* b", 3],
  [compileExpression, "a) + (b", 1],
  [compileExpression, "a; b", 1],
  [compileBody, "return 1 }); (function () {", 9],
  [compileTemplate, "ab ${{ a +* b }}", 10],
  [compileTemplate, "ab ${{ a b }}", 9],
  [compileTemplate, "ab ${{ a }", 3],
  [compileTemplate, "${{ a }}${{ }}", 12],
])("syntax error %# points at its place", (compile, source, offset) => {
  const error = thrown(() => compile(source));
  expect(error).toBeInstanceOf(ExpressionSyntaxError);
  expect(error.offset).toBe(offset);
});

test("a damaged template gives a value, or an error with a place in its text", () => {
  const samples = ["a ${{ item[1]?.a }} b ${{ word }}", "${{ item.map((x, { y = 1 }) => `${x}`) /* }} */ }}"];
  const read = (text) => {
    try {
      return valueOfCompiled(compileTemplate(text));
    } catch (error) {
      expect(error.offset).toBeLessThanOrEqual(text.length);
      throw error;
    }
  };
  const scraps = "${{ }} ( ) [ { ` ' / // ?. , => ... \\u 1n";
  fuzz(damaged(samples, scraps), read, [ExpressionSyntaxError, EvaluationError], 500);
});

test("millions of comments after an expression are passed over", () => {
  expect(valueOfCompiled(compileTemplate(`\${{ word${"//\n".repeat(3_000_000)}}}`))).toBe("abc");
});

test("a name that is declared twice is a syntax error, and 200,000 names are read promptly", () => {
  expect(() => compileBody("let a; let a")).toThrow("already been declared");
  expect(paths(compileBody(`let ${Array.from({ length: 200_000 }, (_, i) => `v${i}`)}; return v9 + w`))).toEqual(["w"]);
});

test("an expression too deep to parse is a syntax error", () => {
  expect(() => compileExpression("[".repeat(1e5))).toThrow(ExpressionSyntaxError);
  expect(() => compileExpression(`a${".b".repeat(1e5)}`)).toThrow(ExpressionSyntaxError);
});

test.each([
  ["", ""],
  ["$ { ${x} }}", "$ { ${x} }}"],
  ["${{ tasks.a.output }}", [1, 2]],
  ["${{ nothing }}", null],
  ["${{word}}: ${{ tasks.a }} ${{ inputs.id }} ${{ nothing }}", 'abc: {"output":[1,2]} 9007199254740993 null'],
  ["${{ { a: { b: '}}' }}}}", { a: { b: "}}" } }],
  ["${{ `${word}}}` /* }} */ }}!", "abc}}!"],
  ["${{ '${{' }} x }}", "${{ x }}"],
  ["${{ inputs.text }} ${{ inputs.text + '' }}", "${{ 1 }} ${{ 1 }}"],
])("the template %j gives %j", (text, value) => {
  expect(valueOfCompiled(compileTemplate(text))).toEqual(value);
});

test("a template's references point into its text", () => {
  const template = compileTemplate("a ${{ word }} b ${{ 1 + inputs.id }}");
  expect(template.references).toEqual([
    { path: ["word"], offset: 6 },
    { path: ["inputs", "id"], offset: 24 },
  ]);
  expect([template.needsSandbox, compileTemplate("a ${{ word }}").needsSandbox]).toEqual([true, false]);
});

test.each([
  ["ab ${{ inputs.missing }}", "${{ inputs.missing }} is undefined"],
  ["ab ${{ nothing.x }}", "${{ nothing.x }} failed: TypeError: cannot read property 'x' of null"],
  ["ab ${{ 0 / 0 }}", "${{ 0 / 0 }} failed: The result is not JSON: it is NaN"],
])("%s fails, quoting the expression", (text, message) => {
  const error = thrown(() => valueOfCompiled(compileTemplate(text)));
  expect(error).toBeInstanceOf(EvaluationError);
  expect([error.message, error.offset]).toEqual([message, 7]);
});

test("two random numbers in one template differ", () => {
  const [first, second] = valueOfCompiled(compileTemplate("${{ Math.random() }} ${{ Math.random() }}")).split(" ");
  expect(first).not.toBe(second);
});

test("spliced text stops at the payload limit", () => {
  const template = compileTemplate("${{ word }}${{ word }}");
  expect(() => template.evaluate(lookup, clock, { ...DEFAULT_LIMITS, payloadBytes: 5 })).toThrow("payload-bytes=5");
});
