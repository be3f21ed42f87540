import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { loadJq } from "jq-wasm";
import { expect, test } from "vitest";
import { Builtins } from "../../src/conductor/executors/jq-builtins.ts";

const INPUT = '{"a":[3,1,{"b":"x y"}],"c":null}';
const binary = readFileSync(createRequire(import.meta.url).resolve("jq-wasm/jq.wasm"));
let builtins: Builtins;
const whole = await loadJq();
const narrowed = await loadJq({
  async instantiateWasm(imports, onSuccess) {
    const { instance, module } = await WebAssembly.instantiate(binary, imports);
    builtins = new Builtins(Object.values(instance.exports).find((each) => each instanceof WebAssembly.Memory));
    onSuccess(instance, module);
  },
});

function expectSameResult(query) {
  builtins.narrowTo(query);
  const result = narrowed.raw(INPUT, query);
  expect(result, query).toEqual(whole.raw(INPUT, query));
  return result;
}

test("a query has only the builtins that it can reach", () => {
  builtins.narrowTo("with_entries(.)");
  expect(narrowed.raw(INPUT, "to_entries | map(1)").exitCode).toBe(0);
  expect(narrowed.raw(INPUT, "walk(.)").stderr).toContain("walk/1 is not defined");
});

test("each builtin compiles with all that it calls", () => {
  const all = JSON.parse(expectSameResult("builtins").stdout);
  expect(all.length).toBeGreaterThan(200);
  for (const [name, arity] of all.map((each) => each.split("/"))) {
    const call = arity === "0" ? name : `${name}(${Array(Number(arity)).fill(".").join("; ")})`;
    expect(expectSameResult(`if .c then ${call} else 1 end`)).toMatchObject({ stdout: "1", exitCode: 0 });
  }
});

test.each([
  ...["=", "|=", "+=", "-=", "*=", "/=", "%=", "//="].map((sign) => `.a[0]${sign}2`),
  ...["[..]", "[.[]?|..?]", "-.a[0]", ".a[1:]", ".a as [$x] ?// $x | $x", "$__loc__", "label $l | 1, break $l"],
  ...['"\\(.a|map(type)|join("-"))"', '@base64 "a\\(.a)"', "try error catch .", ".c // 1", "{(.a[2].b): 1}"],
  ...["def map(f): 7; map(.), to_entries, (.a | sort_by(.))", '.a[2].b | gsub(" "; "_") | ascii_upcase'],
])("%s gives what it would with all builtins", (query) => {
  expect(expectSameResult(query).exitCode).toBe(0);
});

test.each([".[", "map", "no_such(1)", ".a | join(1)"])("%s fails as it would with all builtins", (query) => {
  expect(expectSameResult(query).exitCode).not.toBe(0);
});
