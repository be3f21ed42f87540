import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { eventually, startAgent } from "../agent/rig.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { describeS3, newPrefix } from "../support/s3.ts";
import { startServer } from "../support/server.ts";

const MARKER = "ada-lovelace-4711";
const INPUTS = "inputs: { who: { type: string } }";
const CALLED = `${INPUTS}\ntriggers: { called: { workflow: {} } }`;
const writing = (name, more = "") =>
  `{ run: "echo ${name} $WHO | tee note", env: { WHO: "\${{ inputs.who }}" }, output_files: [note]${more} }`;
const calling = (flow) => `{ call: { flow: ${flow}, input: { who: "\${{ inputs.who }}" } } }`;

describeS3(() =>
  describeDatabases(["PostgreSQL"], (name) => {
    test("either server erases a run from both, from an agent and from the bucket, and keeps to its namespace", async () => {
      const [db, bucket] = [await newDatabase(name), await newPrefix()];
      const options = { args: ["--db", db, "--blobs", bucket.location], env: bucket.env };
      const [one, two] = await Promise.all([startServer(options), startServer(options)]);
      const agent = await startAgent(one, "far");
      const open = async ({ url, key }, namespace) => connect({ url, key, namespace });
      const [first, second] = [await open(one), await open(two)];
      await first.createNamespace("billing");
      const billing = await open(one, "billing");
      await billing.load({
        name: "invoice",
        text: `${INPUTS}\ntriggers: { called: { workflow: { from: [default] } } }\ntasks: { a: { set: { x: 1 } } }`,
      });
      await first.load(
        { name: "leaf", text: `${CALLED}\ntasks: { a: ${writing("leaf", ", agent: far")} }` },
        {
          name: "top",
          text: `${INPUTS}\ntasks: { a: ${writing("top")}, b: ${calling("leaf")}, c: ${calling("billing/invoice")} }`,
        },
      );
      const run = async (baton, who) => {
        const ended = await baton.wait((await baton.start("top", { who })).id);
        expect(ended.status, ended.error).toBe("succeeded");
        return ended.id;
      };
      const [kept, byId, byFilter] = [await run(first, "other"), await run(first, MARKER), await run(first, MARKER)];
      const folders = () =>
        new Set(
          [one, two, agent]
            .map(({ data }) => join(data, "work"))
            .flatMap((work) => (existsSync(work) ? readdirSync(work) : [])),
        );
      expect(folders().size).toBe(6);

      await expect(billing.erase(byId)).rejects.toMatchObject({ code: "missing" });
      expect(await second.erase(byId)).toMatchObject({ others: 1, done: true });
      await expect(first.get(byId)).rejects.toMatchObject({ code: "missing" });
      // The other run has the same bytes.
      await expect.poll(bucket.objects, { timeout: 20_000 }).toHaveLength(4);
      const filtered = await two.baton("erase", "--input", `who=${MARKER}`, "--yes");
      expect(filtered).toMatchObject({ code: 0, stdout: "Erased 2 of 2.\n" });
      await expect(first.get(byFilter)).rejects.toMatchObject({ code: "missing" });
      await expect.poll(bucket.objects, { timeout: 20_000 }).toHaveLength(2);
      await eventually(() => folders().size === 2);
      expect(folders()).toContain(kept);
      const left = await queryAt(db, "SELECT flow FROM runs ORDER BY flow");
      expect(left.map(({ flow }) => flow)).toEqual(["invoice", "invoice", "invoice", "leaf", "top"]);

      // Another namespace's run can neither keep a run from being erased, nor be named.
      await first.load({
        name: "waits",
        text: `${INPUTS}\ntasks: { a: ${calling("billing/invoice")}, b: { signal: go } }`,
      });
      const { id } = await first.start("waits", { who: MARKER });
      const called = await eventually(async () => {
        const [call, signal] = (await first.get(id)).attempts;
        return signal && call.child;
      });
      expect(await billing.erase(called)).toMatchObject({ done: true });
      await first.signal(id, "go");
      expect((await first.wait(id)).status).toBe("succeeded");
      await Promise.all([first, second, billing].map((baton) => baton.close()));
    });
  }),
);
