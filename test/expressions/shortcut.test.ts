import { parseExpressionAt } from "acorn";
import fc from "fast-check";
import { expect, test } from "vitest";
import { member, parseJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { evaluate, loadSandbox } from "../../src/expressions/sandbox.ts";
import { compileShortcut } from "../../src/expressions/shortcut.ts";

const globals = parseJson(
  '{"v":{"n":2,"z":-0,"h":0.5,"s":"2","e":"","t":true,"x":null,"f":1.0,"big":9007199254740993,"max":9007199254740991,"l":[1],"o":{}}}',
);
const lookup = (root, key) => (key === undefined ? member(globals, root) : member(member(globals, root), key));
const paths = [
  ...Object.keys(globals.v),
  "no",
  "no.deeper",
  "no?.deeper",
  "l.length",
  "l[0]",
  "s.length",
  "o.toString",
];
const leaves = [
  ...paths.map((path) => `v.${path}`),
  "0",
  "1",
  "2",
  "0.5",
  "1e21",
  "'2'",
  "true",
  "null",
  "1n",
  "Math.PI",
];
const { expression } = fc.letrec((tie) => ({
  expression: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(...leaves),
    tie("expression").map((operand) => `!${operand}`),
    fc
      .tuple(tie("expression"), fc.constantFrom(..."=== !== < <= > >= + - && || == ??".split(" ")), tie("expression"))
      .map((parts) => `(${parts.join(" ")})`),
  ),
}));

test("whenever the shortcut answers, the sandbox gives the same", async () => {
  await loadSandbox(DEFAULT_LIMITS);
  let answered = 0;
  for (const code of fc.sample(expression, { seed: 6, numRuns: 2000 })) {
    const tree = parseExpressionAt(code, 0, { ecmaVersion: 2025, preserveParens: true });
    const value = compileShortcut(tree, new Set(["v"]))?.(lookup);
    if (value === undefined) continue;
    answered++;
    expect([code, value]).toEqual([code, evaluate({ code, globals, nowMs: 0, seed: 0 }, DEFAULT_LIMITS)]);
  }
  expect(answered).toBeGreaterThan(300);
});
