import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const ORDER = `inputs: { order: {}, shop: { default: north } }
key: \${{ inputs.order }}
labels: { shop: "\${{ inputs.shop }}" }
tasks:
  note: { run: echo noted | tee note, output_files: [note] }
  pay: { signal: paid, lock: till }`;

test("the command line and a program name a run by its key, and filter by label", async () => {
  const { url, key } = await startServer({});
  const cwd = tempFolder({ "order.yaml": ORDER });
  const env = { BATON_SERVER: url, BATON_KEY: key, BATON_LABEL: "os=linux" };
  async function printed(...args) {
    const { code, stdout, stderr } = await baton(args, { cwd, env });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const client = await connect({ url, key });
  onTestFinished(() => client.close());
  await printed("apply", "order.yaml");
  const run = "order/EU/50% é?";
  const { id } = await client.start("order", { order: "EU/50% é?" });
  const other = await client.start("order", { order: 9007199254740993n, shop: "a,b=c" });
  await expect.poll(async () => (await client.get(run)).attempts.length, { timeout: 20_000 }).toBe(2);

  expect(await printed("show", run)).toMatch(/Key +EU\/50% é\?\nLabels +shop=north\n/);
  expect(await printed("files", run, "note", "note")).toBe("noted\n");
  expect(await printed("runs")).toMatch(/FLOW +KEY .*\n.*order +9007199254740993 .*\n.*order +EU/);
  expect(JSON.parse(await printed("runs", "--label", "shop=a,b=c", "--json"))).toMatchObject([{ id: other.id }]);
  expect(await client.runs({ label: { shop: "north" } })).toMatchObject([{ id, key: "EU/50% é?" }]);
  await printed("cancel", "--label", "shop=a,b=c", "--yes");
  expect((await client.wait("order/9007199254740993")).status).toBe("canceled");
  expect(await printed("locks", "break", "till", run)).toContain(id);
  await printed("signal", run, "paid");
  expect(await client.wait(run)).toMatchObject({ id, status: "succeeded" });
});

test("run and test work out the key, and say what is wrong with it", async () => {
  const cwd = tempFolder({
    "a.yaml": "inputs: { n: {} }\nkey: ${{ inputs.n * 2 || null }}\ntasks: { a: { delay: 1ms } }",
    "a.test.yaml": "cases:\n  - { name: doubles, inputs: { n: 2 }, expect: { status: succeeded } }",
  });
  expect(JSON.parse((await baton(["run", "a.yaml", "--input", "n=2", "--json"], { cwd })).stdout).key).toBe("4");
  expect((await baton(["run", "a.yaml", "--input", "n=0"], { cwd })).stderr).toContain("but got null");
  expect(await baton(["test", "a.test.yaml"], { cwd })).toMatchObject({ code: 0 });
});
