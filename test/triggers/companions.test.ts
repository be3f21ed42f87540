import { rmSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { offerFile } from "../../src/triggers/agent-files.ts";
import { withCompanions } from "../../src/triggers/file/companions.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { INSTANT, openRig } from "./rig.ts";

test.each([
  ["a.csv a.trl", [".trl"], "a.csv: a.trl"],
  ["a.csv a.csv.trl", [".trl"], "a.csv: a.csv.trl"],
  ["a.csv a.trl a.csv.trl", [".trl"], "a.csv: a.csv.trl"],
  ["A.CSV A.TRL", [".trl"], "A.CSV: A.TRL"],
  ["a.csv A.trl", [".trl"], "a.csv: It waits for a.csv.trl or a.trl"],
  ["a a_done.txt", ["_done.txt", ".md5"], "a: It waits for a.md5"],
  ["a.csv a.md5 a.trl", [".trl", ".md5"], "a.csv: a.trl,a.md5"],
])("of %s with %j, the set is %s", async (listed, endings, expected) => {
  const names = listed.split(" ");
  const folder = tempFolder(Object.fromEntries(names.map((name) => [name, ""])));
  const sets = await withCompanions(
    names.map((name) => ({ path: join(folder, name), size: 0, modifiedAt: 0 })),
    endings,
  );
  const told = sets.map(
    ({ path, passedOver, companions }) =>
      `${basename(path)}: ${passedOver ?? companions.map((other) => basename(other.path))}`,
  );
  expect(told).toEqual([expected]);
});

test("a set fires once for each delivery, in either order, and the record says what it waits for", async () => {
  const [folder, rig] = [tempFolder({ "a.csv": "1" }), await openRig()];
  const flow = (more) => `triggers: { t: { file: { path: "${folder}/*", stable: 2s${more} } } }\n${INSTANT}`;
  await rig.apply("f", flow(", with: [trl]"));
  const reasons = async () => (await rig.record("f/t")).map(({ subject, reason }) => `${basename(subject)}: ${reason}`);
  const expected = [];
  async function deliver(files, entry) {
    writeFiles(folder, files);
    expected.push(entry);
    const read = () =>
      rig.clock
        .pass(1000)
        .then(reasons)
        .then((all) => all.sort());
    await expect.poll(read, { interval: 5, timeout: 20_000 }).toEqual(expected.toSorted());
  }
  await deliver({}, "a.csv: It waits for a.csv.trl or a.trl");
  await deliver({ "a.trl": "1" }, "a.csv: null");
  await deliver({ "a.csv": "22" }, "a.csv: It waits for a new a.trl");
  await deliver({ "a.trl": "22" }, "a.csv: null");
  await deliver({ "a.trl": "333" }, "a.csv: It waits for a new a.csv");
  await deliver({ "a.csv": "333" }, "a.csv: null");

  // As `cp -p` delivers the same trailer each time.
  for (const data of ["4444", "55555"]) {
    writeFiles(folder, { "a.trl": "" });
    utimesSync(join(folder, "a.trl"), 1, 1);
    await deliver({ "a.csv": data }, "a.csv: null");
  }
  for (const trailer of ["6", "77"]) await deliver({ "a.trl": trailer }, "a.csv: It waits for a new a.csv");

  rmSync(join(folder, "a.trl"));
  await rig.apply("f", flow(""));
  await deliver({ "z.csv": "" }, "z.csv: null");
});

test("a file that an older agent offers without its companions starts no run", async () => {
  const rig = await openRig();
  await rig.apply("f", `triggers: { t: { file: { path: /in/*.csv, with: [.trl], agent: old } } }\n${INSTANT}`);
  const [{ id }] = await rig.needs.store.triggers.list({ kind: "file" });
  const agent = { id: "old", name: "old", labels: {}, namespaces: ["default"] };
  await offerFile(rig.needs, agent, id, { path: "/in/a.csv", size: 1, modifiedAt: 1 });
  expect(await rig.record("f/t")).toMatchObject([
    { outcome: "skipped", reason: expect.stringContaining("has not looked") },
  ]);
});
