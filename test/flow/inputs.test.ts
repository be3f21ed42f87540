import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/expressions/json.ts";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { bindInputs, chooseTrigger } from "../../src/flow/start.ts";
import { InputError, inputsFromText, withLongTextsRead } from "../../src/flow/values/inputs.ts";
import { load } from "../engine/harness.ts";

const flowWith = (text) => load(`${text}\ntasks: { a: { run: a } }`);

describe("chooseTrigger", () => {
  const flow = flowWith("triggers: { full: { manual: }, quick: { manual: }, called: { workflow: } }");

  test("it takes the named trigger, or else the only one of the kind", () => {
    expect(chooseTrigger(flow, "quick", "manual")).toBe("quick");
    expect(chooseTrigger(flow, undefined, "workflow")).toBe("called");
    expect(chooseTrigger(flowWith(""), undefined, "manual")).toBe("manual");
  });

  test.each([
    [flow, undefined, "manual", "more than one manual trigger. Name one of: full, quick."],
    [flow, "quik", "manual", 'Did you mean "quick"?'],
    [flow, "constructor", "manual", "The choices are full, quick, called."],
    [flow, "full", "workflow", 'no workflow trigger "full"'],
    [flowWith(""), undefined, "workflow", "cannot be called"],
    [flowWith("triggers: { w: { workflow: } }"), undefined, "manual", "no manual trigger. Name one of: w."],
  ])("it says what to choose instead: %#", (flow, name, kind, message) => {
    expect(() => chooseTrigger(flow, name, kind)).toThrow(message);
  });
});

describe("bindInputs", () => {
  const flow = flowWith(`
inputs:
  host: { type: string }
  size: { type: integer, default: 1 }
  sure: { choices: [Yes, No], default: No }
  note: { type: string, default: null }
  code: { type: string, default: 007 }
triggers: { plain: { manual: }, big: { manual: , input: { host: 1.10, size: 9 } } }`);

  test("a given value beats the trigger's, which beats the default", () => {
    expect(bindInputs(flow, "big", { size: 0 })).toEqual({
      host: "1.10",
      size: 0,
      sure: "No",
      note: null,
      code: "007",
    });
    expect(bindInputs(flow, "big", {}).size).toBe(9);
  });

  test("every mistake is named", () => {
    const lines = [
      'Unknown input "hots". Did you mean "host"?',
      'The input "host" is required.',
      'The input "size" must be a whole number, not null.',
      'The input "sure" must be one of ["Yes","No"], not true.',
    ];
    const bind = () => bindInputs(flow, "plain", { hots: "x", size: null, sure: true });
    expect(bind).toThrow(new InputError(lines.join("\n")));
  });

  test("a choice is matched by its value, whatever the order of its keys", () => {
    const sized = flowWith("inputs: { size: { choices: [{ w: 1.0, h: 2 }] } }");
    expect(bindInputs(sized, "manual", { size: { h: 2, w: 1 } })).toEqual({ size: { h: 2, w: 1 } });
    expect(() => bindInputs(sized, "manual", { size: { h: 1, w: 2 } })).toThrow("must be one of");
  });

  test("names that objects inherit are names like any other", () => {
    const odd = flowWith("inputs: { __proto__: { default: 1 }, constructor: }");
    expect(() => bindInputs(odd, "manual", {})).toThrow('"constructor" is required');
    expect(stringifyJson(bindInputs(odd, "manual", { constructor: 2 }))).toBe('{"__proto__":1,"constructor":2}');
  });
});

describe("inputsFromText", () => {
  const read = (declaration, text) =>
    stringifyJson(inputsFromText(flowWith(`inputs: { x: { ${declaration} } }`), { x: text }).x);

  test.each([
    ["type: string", "007", '"007"'],
    ["type: string", "", '""'],
    ["type: integer", "007", "7"],
    ["type: integer", "-9007199254740993", "-9007199254740993"],
    ["type: number", "+0.5", "0.5"],
    ["type: number, choices: [1, 2]", "1.0", "1.0"],
    ["type: boolean", "false", "false"],
    ["type: object", '{"a":[1]}', '{"a":[1]}'],
    ["type: array", "[1]", "[1]"],
    ["", "3", "3"],
    ["", "1.10", '"1.10"'],
    ["", "db1", '"db1"'],
    ["default: db1", "3", '"3"'],
  ])("{ %s } reads %j as %s", (declaration, text, json) => {
    expect(read(declaration, text)).toBe(json);
  });

  test.each([
    ["integer", "1.5"],
    ["integer", ""],
    ["number", "1,5"],
    ["boolean", "maybe"],
    ["object", "[1]"],
    ["array", "a,b"],
  ])("%s refuses %j", (type, text) => {
    expect(() => read(`type: ${type}`, text)).toThrow(InputError);
  });

  test("an unknown name is refused", () => {
    expect(() => inputsFromText(flowWith(""), { x: "1" })).toThrow('Unknown input "x". None is declared.');
  });
});

test("a long text is read ahead by its input's type, and refused if it is too deep", async () => {
  const flow = flowWith("inputs: { text: { type: string }, any: {} }");
  const text = `[${" ".repeat(70_000)}1]`;
  const read = (textInput) => withLongTextsRead({ textInput }, DEFAULT_LIMITS, flow);
  expect(await read({ text, any: text })).toEqual({ textInput: { text }, input: { any: [1] } });
  await expect(read({ any: "[".repeat(70_000) })).rejects.toThrow('The input "any" is over the limit json-depth=200');
});
