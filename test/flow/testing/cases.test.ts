import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { batonTest } from "../../service/rig.ts";

const play = (flow, cases, more = {}) => batonTest({ "f.yaml": flow, "f.test.yaml": `cases:\n${cases}`, ...more });

async function passes(flow, cases, more = {}) {
  const result = await play(flow, cases, more);
  expect(result.cases.flatMap(({ name, differences }) => differences.map((text) => `${name}: ${text}`))).toEqual([]);
  expect(result.code).toBe(0);
  return result;
}

test("nothing touches the world, and scripts run on the virtual clock", async () => {
  const { folder } = await passes(
    `
tasks:
  a: { run: touch ran, parse: lines }
  b: { http: "http://localhost:1/" }
  c: { sql: { url: "sqlite:made.db", query: "CREATE TABLE t (n)" } }
  d: { delay: 2h }
  e: { script: "return new Date().toISOString()" }
outputs: { all: "\${{ [tasks.a.output, tasks.b.output.status, tasks.c.output.count, tasks.e.output] }}" }`,
    `
- { name: usual, start: "2031-05-01T00:00:00+02:00", expect: { outputs: { all: [[], 200, 0, "2031-05-01T00:00:00.000Z"] } } }
- { name: mocked, mocks: { e: { output: 1 } }, expect: { outputs: { all: [[], 200.0, 0, 1] } } }
- { name: refused, mocks: { b: { output: { status: 429 } } }, expect: { error: "429", path: [a, b] } }`,
  );
  expect(["ran", "made.db"].filter((file) => existsSync(join(folder, file)))).toEqual([]);
});

test("retries, timeouts, signals, approvals and cancels", () =>
  passes(
    `
tasks:
  a: { worker: a, retry: { attempts: 3, delay: 1m }, timeout: 3h, finally: { undo: { run: x } } }
  go: { signal: go }
  ok: { approval: { prompt: Go?, not_requester: true, fields: { n: { default: 1 } } } }
outputs: { got: "\${{ [tasks.go.output, tasks.ok.output.fields.n] }}" }`,
    `
- name: all goes well in the end
  mocks: { a: [{ error: x, takes: 2h }, { hangs: true }, {}], ok: { approve: true } }
  signals: [{ name: go, data: 7, at: 6h }]
  expect: { path: [{ repeat: [a, undo], times: 3 }, go, ok], took: 6h, outputs: { got: [7, 1] } }
- { name: final, mocks: { a: { error: x, final: true } }, expect: { error: x, attempts: { a: 1 } } }
- { name: no signal, expect: { status: running, path: [a, undo, go] } }
- { name: rejected, signals: [{ name: go }], mocks: { ok: { reject: { comment: no } } }, expect: { error: "tester: no" } }
- { name: cancel, mocks: { a: { hangs: true }, a.finally.undo: { takes: 5s } }, cancel: 1m, expect: { status: canceled, took: 1m5s } }
- { name: force, mocks: { a: { hangs: true } }, cancel: { at: 1m, force: true }, expect: { status: canceled, path: [a] } }
- { name: anchored, mocks: { a: { error: x } }, cancel: { at: { task: a, attempt: 2, after: 1s } }, expect: { status: canceled, took: 1s } }`,
  ));

test("each item has its own way through the mocks", () =>
  passes(
    `
tasks:
  rows: { each: { in: [{ a: 1, b: 2 }, 5], tasks: { cells: { each: { in: [x, y], as: c, parallel: true, tasks: { put: { run: x, retry: { attempts: 2 } } } } } } } }
outputs: { all: "\${{ tasks.rows.output }}" }`,
    `
- { name: every first try, mocks: { put: [{ error: x }, { output: 1 }] }, expect: { attempts: { put: 8 } } }
- name: chosen
  mocks: { put: [{ output: 0 }, { item: { b: 2, a: 1 }, output: 1 }, { index: [1, 1], output: 2 }] }
  expect: { outputs: { all: [[1, 1], [0, 2]] } }`,
  ));

test("a call plays the flow beside it, or a mock in its place", () =>
  passes(
    `tasks: { sub: { call: other }, far: { call: absent } }\noutputs: { n: "\${{ tasks.sub.output.n }}" }`,
    `
- { name: played, mocks: { other/w: { output: 3, takes: 1h }, far: {} }, expect: { outputs: { n: 3 }, took: 1h } }
- { name: mocked, mocks: { sub: { output: { n: 4 }, takes: 1s }, far: {} }, expect: { outputs: { n: 4 }, took: 1s } }
- { name: canceled, mocks: { sub: { hangs: true } }, cancel: 1s, expect: { status: canceled } }
- { name: missing, expect: { error: There is no flow "absent" } }`,
    {
      "other.yaml": `triggers: { t: { workflow: {} } }\ntasks: { w: { run: x } }\noutputs: { n: "\${{ tasks.w.output }}" }`,
    },
  ));

test("a schedule's due time reaches the run", () =>
  passes(
    `triggers: { t: { schedule: "0 2 * * *" } }\ntasks: { a: { run: x } }\noutputs: { at: "\${{ [run.time, trigger.backfill] }}" }`,
    `- { name: due, due: "2030-03-01T02:00:00Z", fired: { backfill: true }, expect: { outputs: { at: ["2030-03-01T02:00:00.000Z", true] } } }`,
  ));

test("each expectation can fail, and says how", async () => {
  const { code, cases } = await play(
    "tasks: { a: { delay: 1s }, b: { signal: b } }\noutputs: { x: { y: [1, 2] }, z: 1 }",
    `
- name: wrong
  signals: [{ name: b }]
  expect: { error: boom, path: [{ repeat: [a], times: 1000000000 }], attempts: { b: 2 }, outputs: { x: { y: [1, "2"] } }, took: 2s }
- name: stuck`,
  );
  expect(code).toBe(1);
  expect(cases.map(({ differences }) => differences)).toEqual([
    [
      "status: expected failed, but the run succeeded",
      'error: expected it to contain "boom", but there is none',
      "path: differs at attempt 2\n  expected a -> [a] -> a -> a -> a -> ...\n  but got  a -> [b]",
      "attempts.b: expected 2, but got 1",
      'outputs.x.y[1]: expected "2", but got 2',
      "outputs.z: expected nothing, but got 1",
      "took: expected 2s, but got 1s",
    ],
    [expect.stringContaining('waits for ever at "b"')],
  ]);
});

test("coverage adds up over files, and tells a split's branches from its way to the join", async () => {
  const { coverage, passed } = await batonTest({
    "f.yaml": `inputs: { x: { default: 0 } }
tasks: { s: { split: {} }, a: { run: x }, b: { run: x }, c: { run: x }, j: { join: s } }
edges:
  - { from: s, if: inputs.x === 1, to: a }
  - { from: s, if: inputs.x === 2, to: b }
  - s -> c -> j`,
    "f.test.yaml": "\uFEFFcases:\r\n  - name: none\r\n",
    "deep/more.test.yml": "flow: ../f.yaml\ncases: [{ name: b, inputs: { x: 2 } }]",
  });
  expect(passed).toBe(2);
  expect(coverage).toMatchObject([
    { edges: 5, taken: 4, neverTaken: [{ from: "s", to: "a", if: "inputs.x === 1", line: 4 }] },
  ]);
});

const FLOW = `inputs: { n: { type: integer, default: 1 } }
tasks:
  check: { run: x }
  g: { group: { tasks: { twin: { run: x } } } }
  h: { group: { tasks: { twin: { run: x } } } }
  ok: { approval: { prompt: Go?, not_requester: true } }`;

test.each([
  ["mocks: { chekc: {} }", /:3:12: Unknown task "chekc". Did you mean "check"/],
  ["mocks: { twin: {} }", /g.twin, h.twin/],
  ["mocks: { g: {} }", /takes no mock/],
  ["mocks: { check: { outptu: 1 } }", /Did you mean "output"/],
  ["mocks: { check: { takes: 5 } }", /with a unit/],
  ["mocks: { check: { error: x, hangs: true } }", /cannot have both/],
  ["mocks: { check: { approve: true } }", /not an approval/],
  ["mocks: { ok: { output: 1 } }", /approve: true/],
  ["mocks: { ok: { approve: { by: requester } } }", /someone else/],
  ["mocks: { ok: { approve: { fields: { x: 1 } } } }", /Unknown input "x"/],
  ["mocks: [1]", /must be a map/],
  ["inputs: { n: x }", /:3:11: .*whole number/],
  ["inputs: { m: 1 }", /Unknown input "m"/],
  ["trigger: nightly", /Unknown trigger/],
  ["start: 2030-02-30T00:00:00Z", /with its zone/],
  ["expect: { path: [chek] }", /Did you mean "check"/],
  ["expect: { status: sucess }", /must be one of/],
  ["cancel: { at: { task: nope } }", /Unknown task/],
])("%s is refused with its place", async (line, message) => {
  await expect(play(FLOW, `- name: x\n  ${line}`)).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringMatching(message),
    problems: [{ line: 3 }],
  });
});

test.each([
  [{ "f.test.yaml": "cases: [{ name: x }]" }, /There is no file .*f.yaml/],
  [{ "f.yaml": FLOW }, /There is no \*.test.yaml file/],
  [{ "f.yaml": FLOW, "f.test.yaml": "" }, /f.test.yaml:1:1/],
  [{ "f.yaml": FLOW, "f.test.yaml": "cases: []" }, /something in it/],
  [{ "f.yaml": "tasks: { a: { rnu: x } }", "f.test.yaml": "cases: [{ name: x }]" }, /f.yaml:1:15/],
])("files that cannot be played are refused: %#", (files, message) =>
  expect(batonTest(files)).rejects.toThrow(message),
);

test("files are mocked, expected, and refused where a real task would refuse them", async () => {
  const flow = `
inputs: { path: { default: in.csv } }
tasks:
  dump: { run: x, output_files: [log.txt, "*.csv"] }
  load: { run: x, input_files: { "\${{ inputs.path }}": "\${{ tasks.dump.files['a.csv'] }}" } }`;
  const mocks = "mocks: { dump: { files: { a.csv: one } } }";
  const { cases } = await play(
    flow,
    `
- { name: same, ${mocks}, expect: { files: { dump: { log.txt: "", a.csv: one }, load: { in.csv: one } } } }
- { name: outside, ${mocks}, inputs: { path: ../a }, expect: { error: must be a path inside } }
- { name: other, ${mocks}, expect: { files: { load: { in.csv: two, b.csv: "" } } } }`,
  );
  expect(cases.map(({ differences }) => differences.join())).toEqual([
    "",
    "",
    expect.stringMatching(/"in.csv" has other content.*"b.csv" is missing/s),
  ]);
});

const GIVING = `
inputs: { n: { default: 2 } }
tasks:
  token: { run: ./token, parse: text, secret: true }
  post: { http: { url: "http://localhost:1/", headers: { a: "\${{ secrets.KEY }}" }, body: { token: "Bearer \${{ tasks.token.output }}" } } }
  all:
    each:
      in: [a, b]
      tasks:
        first: { run: x }
        pack: { run: [pack, "\${{ item }}", 007], env: { N: "\${{ inputs.n }}" }, retry: { attempts: 2 } }
  pay: { call: { flow: g, input: { cents: "\${{ inputs.n * 100 }}" } } }`;
const CALLED = {
  "g.yaml": `
inputs: { cents: {} }
triggers: { called: { workflow: {} } }
tasks: { charge: { worker: { queue: pay, input: { cents: "\${{ inputs.cents }}", card: { kind: visa } } } } }`,
};

test("inputs are asserted for requests, commands, calls and workers, by item and not by retry", () =>
  passes(
    GIVING,
    `
- name: all
  mocks: { first: { item: a, takes: 1h }, pack: [{ error: x }, {}], token: { output: made-up-token } }
  expect:
    inputs:
      post: { method: POST, headers: { a: "\${{ secrets.KEY }}" }, body: { token: Bearer made-up-token } }
      all.pack: [{ run: [pack, a, 007] }, { run: [pack, b, 007] }]
      pack: { env: { N: 2 } }
      pay: { cents: 200 }
      g/charge: { card: { kind: visa } }
- { name: not reached, mocks: { token: { error: x } }, expect: { error: x, inputs: { post: [] } } }`,
    CALLED,
  ));

test("an input that differs is told by its place, visit and item, and without secrets", async () => {
  const secret = "made-up-token-".repeat(10);
  const { cases } = await play(
    GIVING,
    `
- name: wrong
  mocks: { token: { output: ${secret} } }
  expect:
    inputs:
      post: { body: { token: other } }
      pack: { run: [pack, a, 007] }
      first: [{ run: x }]
      g/charge: { card: {}, tip: 1 }
- { name: not reached, mocks: { token: { error: x } }, expect: { error: x, inputs: { post: { method: POST } } } }`,
    CALLED,
  );
  expect(cases.flatMap(({ differences }) => differences)).toEqual([
    'inputs.post.body.token: expected "other", but got "Bearer ***"',
    'inputs.pack.run[1]: expected "a", but got "b" (visit 2, item 1)',
    "inputs.first: expected 1 visit, but got 2",
    'inputs.g/charge.card.kind: expected nothing, but got "visa"',
    "inputs.g/charge.tip: expected 1, but got nothing",
    "inputs.post: expected 1 visit, but got none",
  ]);
  await expect(
    play(GIVING, "- { name: x, expect: { inputs: { psot: {}, all: {}, post: { bdoy: 1 } } } }", CALLED),
  ).rejects.toThrow(/Did you mean "post".*Only these have an input.*Did you mean "body"/s);
});

test.each(["{}", "{ post: {} }", "{ pack: [{}, {}] }"])("inputs: %s checks nothing, and is refused", (inputs) =>
  expect(play(GIVING, `- { name: x, expect: { inputs: ${inputs} } }`, CALLED)).rejects.toThrow(
    /checks nothing|accept any input/,
  ),
);

test("only a try that entered its task was given an input, and a call's undo is no visit", () =>
  passes(
    `
tasks:
  pay: { call: { flow: g, input: { cents: 1 } } }
  all:
    each:
      in: [1, 2]
      parallel: 2
      tasks: { paced: { worker: { queue: q, input: { n: "\${{ item }}" } }, rate: { name: r, limit: 1, per: 1h } } }
  broken: { worker: { queue: q, input: { n: "\${{ tasks.pay.output.no.such }}" } } }`,
    `
- { name: behind a rate, cancel: 1m, expect: { status: canceled, inputs: { paced: [{ n: 1 }] } } }
- { name: broken, expect: { status: failed, inputs: { broken: [], pay: [{ cents: 1 }], g/refund: { run: x } } } }`,
    { "g.yaml": CALLED["g.yaml"].replace(/ } }$/, ", undo: { refund: { run: x } } } }") },
  ));

test("a made-up message has the members that a real one always has", () =>
  passes(
    `triggers: { t: { message: { url: "nats://host", topic: a }, if: "!trigger.message.headers.skip" } }
tasks: { a: { run: x } }\noutputs: { key: "\${{ trigger.message.key === null }}" }`,
    "- { name: bare, fired: { message: { body: 1 } }, expect: { outputs: { key: true } } }",
  ));

test("a tool's mock is filled in, and its arguments can be checked", () =>
  passes(
    `
tasks: { a: { mcp: { url: "http://tools.invalid/mcp", tool: add, arguments: { n: "\${{ 1 + 1 }}" } } } }
outputs: { got: "\${{ [tasks.a.output.text, tasks.a.output.value] }}" }`,
    `
- { name: usual, expect: { outputs: { got: ["", null] }, inputs: { a: { tool: add, arguments: { n: 2 } } } } }
- { name: mocked, mocks: { a: { output: { value: 3 } } }, expect: { outputs: { got: ["", 3] } } }`,
  ));
