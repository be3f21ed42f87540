import { describe, expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { failed, load, ok, play } from "../engine/harness.ts";
import { unmark } from "./problems.ts";

const A = "tasks: { a: { run: a } }\n";

async function outputOf(text, options) {
  const { head } = await play(text, options);
  return head.error ?? stringifyJson(head.output);
}

describe("files", () => {
  test("the name defaults to the file's", () => {
    expect(load(A, { file: "jobs/db backup-v1.2.yaml" }).name).toBe("db backup-v1.2");
    expect(load(`${A}name: nightly\ndescription: No`)).toMatchObject({ name: "nightly", description: "No" });
  });

  test.each(["", "%YAML 1.1\n---\n"])("words and dates stay text after %j", async (header) => {
    const text = `${header}${A}outputs: { x: [Yes, no, on, 2030-01-01, 12:30, 1_000] }`;
    expect(await outputOf(text)).toBe('{"x":["Yes","no","on","2030-01-01","12:30","1_000"]}');
  });

  test("64-bit integers keep their digits", async () => {
    const text = `${A}inputs: { id: }\nvars: { id: 9007199254740993 }
outputs: { a: "\${{ vars.id }}", b: "#\${{ inputs.id }}", c: "\${{ [inputs.id][0] }}" }`;
    expect(await outputOf(text, { input: parseJson('{"id":-9223372036854775807}') })).toBe(
      '{"a":9007199254740993,"b":"#-9223372036854775807","c":-9223372036854775807}',
    );
  });

  test("a byte order mark, CRLF and document markers change nothing", async () => {
    const { attempts } = await play("\uFEFF---\r\ntasks:\r\n  a:\r\n    run: |\r\n      one\r\n      two\r\n---\r\n");
    expect(attempts[0].input.run).toBe("one\ntwo\n");
  });

  test("a merged map gives way to keys written beside it", async () => {
    const world = await play("tasks: { a: &base { run: a, grace: 1s }, b: { run: b, <<: *base } }");
    expect(world.latest("b").input).toEqual({ run: "b", graceMs: 1000 });
  });

  test("__proto__ is a name like any other", async () => {
    const text = `vars: { __proto__: 1 }\ntasks: { __proto__: { run: a } }
outputs: { __proto__: ["\${{ vars.__proto__ }}", "\${{ tasks.__proto__.status }}"] }`;
    expect(await outputOf(text)).toBe('{"__proto__":[1,"succeeded"]}');
  });
});

describe("expressions", () => {
  test("they see the run, the trigger, and the tasks reached so far", async () => {
    const text = `tasks: { a: { run: a }, b: { run: b } }\nedges: [a -> b, { from: a, on: failed, to: a, if: false }]
outputs: { run: "\${{ run }}", trigger: "\${{ trigger.name }}", tasks: "\${{ tasks }}" }`;
    const { head } = await play(text, { replies: { a: ok(1) } });
    expect(head.output).toEqual({
      run: { id: head.id, time: "2030-01-01T00:00:00.000Z" },
      trigger: "manual",
      tasks: {
        a: { status: "succeeded", output: 1, error: null },
        b: { status: "succeeded", output: {}, error: null },
      },
    });
  });

  test("a task that was not reached is undefined", async () => {
    const text = `tasks: { a: { run: a }, b: { run: b } }\nedges: [{ from: a, on: failed, to: b }]
outputs: { x: "\${{ tasks.b?.output ?? 'none' }}", y: "\${{ Object.keys(tasks) }}" }`;
    expect(await outputOf(text)).toBe('{"x":"none","y":["a"]}');
  });

  test("first values see inputs and the variables above, and a set sees the variables before it", async () => {
    const text = `inputs: { n: { default: 2 } }
vars: { x: "\${{ inputs.n }}", y: "\${{ vars.x * 10 }}", z: 0 }
tasks: { swap: { set: { x: "\${{ vars.y }}", y: "\${{ vars.x }}", made: [true] } } }
outputs: { all: "\${{ vars }}", made: "\${{ vars.made }}" }`;
    expect(await outputOf(text)).toBe('{"all":{"x":20,"y":2,"z":0,"made":[true]},"made":[true]}');
  });

  test("an edge's set takes YAML's constants, and JavaScript for text", async () => {
    const text = `${A}edges: [{ from: manual, to: a, set: { n: 1, b: false, z: null, t: "'x'", l: [run.time.length, 2] } }]`;
    expect((await play(text)).head.vars).toEqual({ n: 1, b: false, z: null, t: "x", l: [24, 2] });
  });

  test("data is never evaluated", async () => {
    const text = `${A}inputs: { x: }\nvars: { y: "\${{ inputs.x }}" }\noutputs: { z: "<\${{ vars.y }}>" }`;
    expect(await outputOf(text, { input: { x: "${{ 1 + 1 }}" } })).toBe('{"z":"<${{ 1 + 1 }}>"}');
  });

  test("outputs are not worked out for a run that failed", async () => {
    const { head } = await play(`${A}outputs: { x: "\${{ tasks.a.output.x.y }}" }`, { replies: { a: failed() } });
    expect([head.error, head.output]).toEqual(["boom", {}]);
  });

  test.each([
    [`${A}outputs:\n  x: a \${{ §tasks.a.output.x }}`, "is undefined"],
    [`${A}outputs:\n  x: |\n    a\n    \${{ §JSON.parse("{") }}`, "SyntaxError"],
    [`${A}edges:\n  - { from: a, to: a, if: "§tasks.a.status" }`, 'true or false, but tasks.a.status gave "succeeded"'],
    [`${A}edges:\n  - { from: a, to: a, if: §tasks.a.output.x.y }`, "TypeError"],
    [`${A}edges:\n  - { from: a, to: a, set: { x: §tasks.a.output.x } }`, "is undefined"],
    ['tasks: { a: { delay: §"${{ 30 }}" } }\nedges: [{ from: a, on: failed, to: a }]', "with a unit"],
    ['tasks: { a: { worker: { queue: q, input: §"${{ [1] }}" } } }', "must give an object, but gave [1]"],
  ])("a failure in the run has its position: %j", async (marked, message) => {
    const { text, places } = unmark(marked);
    const { head } = await play(text);
    expect(head.status).toBe("failed");
    expect(head.error.split(" ")[0]).toBe(`flow.yaml:${places[0].line}:${places[0].column}:`);
    expect(head.error).toContain(message);
  });

  test.each([
    ['{ run: [echo, "a ${{ run.id }}"] }', false],
    ["{ script: return 1 + 1 }", false],
    ['{ run: [echo, "${{ 1 + 1 }}"] }', true],
  ])("the sandbox is needed only for more than a path: %s", (task, isNeeded) => {
    expect(load(`tasks: { a: ${task} }`).needsSandbox).toBe(isNeeded);
  });
});
