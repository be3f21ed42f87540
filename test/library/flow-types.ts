import { join } from "node:path";
import { expect, test } from "vitest";
import { flowTypes } from "../../src/library/index.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { compile } from "./compiler.ts";

const FLOWS = {
  "order.yaml": `
description: "Ends a comment */ export const broken: number = ''; /*\\n@ts-expect-error"
inputs:
  id: { type: string, description: "@ts-expect-error */" }
  cents: { type: integer }
  region: { type: string, choices: [eu, us], default: eu }
  note: { type: string, default: null }
  lines: { type: array, default: [] }
triggers:
  manual: { manual: {} }
  nightly: { schedule: "0 3 * * *", input: { id: nightly, cents: 0 } }
tasks:
  charge: { worker: { queue: payments, input: { cents: "\${{ inputs.cents }}", memo: "Order \${{ inputs.id }}", live: true } } }
  all:
    each:
      in: \${{ inputs.lines }}
      tasks:
        pack: { worker: { queue: "pack-\${{ inputs.region }}", input: { line: "\${{ item }}" } } }
    finally:
      sweep: { worker: { queue: "sweep \`$\\\\\${{ inputs.id }}", input: "\${{ inputs }}" } }
outputs:
  id: \${{ inputs.id }}
  receipt: \${{ tasks.charge.output.receipt }}
  doubled: \${{ inputs.cents * 2 }}
  "odd \\"key\\"\\u2028": [1, two]`,
  "2-odd.yaml": `
inputs: { constructor: { choices: ["a\\"b", 1, null] } }
tasks:
  a: { worker: { queue: payments, input: { cents: 5, refund: true } } }
  b: { worker: "q\\"; */ \\\\" }`,
  "bare.yaml": "tasks: { a: { delay: 1s } }",
  "called.yaml": "triggers: { called: { workflow: {} } }\ntasks: { a: { delay: 1s } }",
};

const GOOD = String.raw`
const run = await baton.wait((await baton.start("order", { id: "a", cents: 5 })).id);
if (run.status === "succeeded") same<typeof run.output, { id: string; receipt: unknown; doubled: unknown; 'odd "key"\u2028': (number | string)[] }>(true);
await baton.start("order", { id: "a", cents: 5n, region: "us", note: null, lines: [new Date()] }, { once: "a" });
await baton.start("order", {}, { trigger: "nightly" });
await baton.start("bare");
await baton.start("called", {}, { trigger: "called" });
await baton.start("2-odd", { constructor: 'a"b' });
await baton.work("payments", (input) => same<typeof input, { cents: number; memo: string; live: boolean } | { cents: number; refund: boolean }>(true));
await baton.work("pack-eu", (input) => same<typeof input, { line: unknown }>(true));
await baton.work<{ line: string }>("pack-us", ({ line }) => ({ size: line.length }));
await baton.work("sweep \x60$\\7", ({ note }) => same<typeof note, string | null>(true));
await baton.work('q"; */ \\', () => {});
await baton.wait<{ receipt: string }>((await baton.start("order", { id: "a", cents: 5 })).id as string);
await baton.runs({ flow: "order" });
await baton.disableTrigger("order", "nightly");
await (await openTest()).start("bare");`;

const BAD = `
await baton.start("ordr", { id: "a", cents: 5 });
await baton.start("order");
await baton.start("order", { id: "a" });
await baton.start("order", { id: "a", cents: "5" });
await baton.start("order", { id: "a", cents: 5, colour: "red" });
await baton.start("order", { id: "a", cents: 5, region: "asia" });
await baton.start("order", { id: null, cents: 5 });
await baton.start("order", {}, { trigger: "manual" });
await baton.start("order", { id: "a", cents: 5 }, { trigger: "nighty" });
await baton.start("bare", { extra: 1 });
await baton.start("called");
await baton.work("paymnts", () => {});
await baton.work<{ n: number }>("paymnts", () => {});
await baton.work("pack-asia", () => {});
await baton.work("payments", ({ dollars }) => ({ dollars }));
await baton.work("payments", ({ cents }: { cents: string }) => ({ cents }));
await baton.work("pack-eu", ({ line }) => ({ size: line.length }));
await baton.wait((await baton.start("bare")).id).then((run) => run.status === "succeeded" && run.output.total);
await baton.wait((await baton.start("order", { id: "a", cents: 5 })).id).then((run) => run.status === "succeeded" && run.output.total);
await baton.retryMatching({ flow: "ordr" });
await baton.pauseQueue("paymnts");
await baton.flow("ordr");
await baton.disableTrigger("order", "nighty");
await (await openTest()).mock("ordr", "charge", () => {});
await (await openTest()).work("paymnts", () => {});`;

const BEGINNING = `import { open, openTest } from "baton-engine"; const baton = await open();
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const same = <A, B>(_proof: Same<A, B>) => {};`;

test.each(["flows.ts", "flows.d.ts"])(
  "as %s, they let a right program compile and refuse each mistake",
  async (file) => {
    const { code, stdout } = await baton(["types", "."], { cwd: tempFolder(FLOWS) });
    expect(code).toBe(0);
    const bad = BAD.replace(/^await/gm, "// @ts-expect-error\nawait");
    const files = { [file]: stdout, "good.ts": BEGINNING + GOOD, "bad.ts": BEGINNING + bad };
    expect(await compile(files, ["--noEmit"])).toEqual({ code: 0, stdout: "", stderr: "" });
  },
);

test("flows without a worker leave no queue to serve", async () => {
  const types = await flowTypes(tempFolder({ "bare.yaml": FLOWS["bare.yaml"] }));
  const program = `${BEGINNING}\nawait baton.start("bare");\nawait baton.work("any", () => {});`;
  const { stdout } = await compile({ "flows.ts": types, "main.ts": program }, ["--noEmit"]);
  expect(stdout.match(/^\S+\(\d+/gm)).toEqual(["main.ts(5"]);
});

test("a flow with a mistake, or two of one name, give no types", async () => {
  const twin = "name: bare\ntasks: { a: { delay: 1s } }";
  const folder = tempFolder({ "a.yaml": twin, "b.yaml": twin, "c.yaml": "tasks: { a: { delay: 5 } }" });
  await expect(flowTypes(folder)).rejects.toThrow(/both hold the flow "bare".*c\.yaml:1/s);
  expect(await flowTypes(join(folder, "a.yaml"))).toContain("bare: {");
});
