import { execFileSync } from "node:child_process";
import { renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { FileSearch } from "../../src/tasks/files/search.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { ENDLESS, INSTANT, openRig } from "./rig.ts";

const folderOf = (names) => tempFolder(Object.fromEntries(names.map((name) => [name, ""])));

async function search(folder, pattern) {
  const { found } = await new FileSearch({ folder, pattern, stableMs: 0, takesAnyCase: true }).run();
  return [...found.values()]
    .map(({ path, passedOver }) => relative(folder, path) + (passedOver ? `: ${passedOver}` : ""))
    .sort();
}

test.each([
  "Export (EU)",
  "Export [EU]",
  "{new}",
  "{a,b}",
  "!urgent",
  "C++ +(old)",
  "a|b @home $1 ^",
  "open [ { (",
  "back\\slash",
  "what?",
])("a folder or a file may be named %s", async (name) => {
  const folder = folderOf([`${name}/a.csv`, `in/${name}/b.csv`, `${name} 1.csv`, "Export EU/no.csv", "a/no.csv"]);
  for (const base of ["", `${folder}/`])
    expect(await search(folder, `${base}${name}/*.csv`)).toEqual([`${name}/a.csv`]);
  expect(await search(folder, `*/${name}/*.csv`)).toEqual([`in/${name}/b.csv`]);
  expect(await search(folder, `${name} *.csv`)).toEqual([`${name} 1.csv`]);
  expect(await search(join(folder, name), "*.csv")).toEqual(["a.csv"]);
});

test.each([
  ["*.csv", "B.CSV a1.csv c.Csv"],
  ["*.CSV", "B.CSV a1.csv c.Csv"],
  ["b.csv", ""],
  ["B.csv", "B.CSV"],
  ["*.{csv,tsv}", "B.CSV a1.csv a2.tsv c.Csv"],
  ["a[0-1].*", "a1.csv"],
  ["a?.@(csv|tsv)", "a1.csv a2.tsv"],
  ["{x/y,z}/*", "x/y/d.csv z/e.csv"],
  ["**/[de].csv", "x/y/d.csv z/e.csv"],
  ["x/**", "x/y/d.csv"],
  ["./x/../z/*", "z/e.csv"],
  ["Bu\u0308cher/*", "Bücher/f.txt"],
])("%s finds %s", async (pattern, expected) => {
  const names = ["a1.csv", "a2.tsv", "B.CSV", "c.Csv", "x/y/d.csv", "z/e.csv", ".git/d.csv", "Bücher/f.txt"];
  expect((await search(folderOf(names), pattern)).join(" ")).toBe(expected);
});

test("** follows a link to a folder, but not one that leads back up", async () => {
  const folder = folderOf(["in/a/1.csv", "other/2.csv", "3.csv"]);
  symlinkSync("..", join(folder, "in/a/loop"));
  symlinkSync("..", join(folder, "in/up"));
  symlinkSync("../other", join(folder, "in/linked"));
  expect(await search(folder, "in/**/*.csv")).toEqual(["in/a/1.csv", "in/linked/2.csv"]);
});

test("a folder in place of a pattern is told so", async () => {
  expect(await search(folderOf(["in/a.csv"]), "in/")).toEqual([expect.stringContaining("in: It is a folder")]);
});

async function watching(names) {
  const [folder, rig] = [folderOf(names), await openRig()];
  const source = `triggers: { t: { file: { path: "${folder}/in/*.csv", stable: 2s } } }\n${INSTANT}`;
  await rig.apply("f", source);
  const entries = async () =>
    (await rig.record("f/t")).map(({ subject, reason }) => `${relative(`${folder}/in`, subject)}: ${reason}`).sort();
  const poll = (read) => expect.poll(() => rig.clock.pass(1000).then(read), { interval: 5, timeout: 20_000 });
  return { folder, rig, source, poll, until: (expected) => poll(entries).toEqual(expected) };
}

// macOS has no names that are not UTF-8.
test.skipIf(process.platform === "darwin")("a file that is passed over is in the record, once", async () => {
  const { folder, rig, until } = await watching(["in/a.csv", "in/.b.csv", "in/other.txt"]);
  writeFileSync(Buffer.from(`${folder}/in/M\xfcller.csv`, "latin1"), "");
  symlinkSync("nowhere", join(folder, "in/link.csv"));
  execFileSync("mkfifo", [join(folder, "in/pipe.csv")]);
  const entries = [
    ".b.csv: Its name begins with a dot",
    "M\\xFCller.csv: Its name is not UTF-8 text. Rename it",
    "a.csv: null",
    "link.csv: It is a link to nothing",
    "pipe.csv: It is not an ordinary file",
  ];
  await until(entries);
  for (const verb of ["disable", "enable"]) {
    await rig.request("POST", `/v1/triggers/f/t/${verb}`);
    await rig.clock.pass(1000);
  }
  writeFiles(folder, { "in/z.csv": "" });
  await until([...entries, "z.csv: null"]);
});

test("no file fires again after its trigger or its folder was away, and a missing folder is told of", async () => {
  const { folder, rig, source, poll, until } = await watching(["in/a.csv"]);
  await until(["a.csv: null"]);
  await rig.apply("f", INSTANT);
  await rig.clock.pass(1000);
  renameSync(join(folder, "in"), join(folder, "away"));
  await rig.apply("f", source);
  const problem = async () => (await rig.get("/v1/triggers/f/t")).problem;
  await poll(problem).toBe(`There is no folder ${folder}/in`);
  renameSync(join(folder, "away"), join(folder, "in"));
  writeFiles(folder, { "in/b.csv": "" });
  await until(["a.csv: null", "b.csv: null"]);
  expect(await problem()).toBeNull();
});

test("files fire after the clock is set back", async () => {
  const { folder, rig, until } = await watching(["in/a.csv"]);
  await until(["a.csv: null"]);
  rig.clock.set("2029-01-01T00:00Z");
  writeFiles(folder, { "in/b.csv": "" });
  await until(["a.csv: null", "b.csv: null"]);
});

test("a trigger that was stored when the extension's case counted does not begin to take other files", async () => {
  const { folder, rig, source, until } = await watching([]);
  await rig.needs.store.transaction(async ({ triggers }) => {
    const [row] = await triggers.list({});
    await triggers.write([
      { row: { ...row, extra: { files: { ...row.extra.files, takesAnyCase: undefined } } }, firings: [] },
    ]);
  });
  await rig.apply("f", source);
  writeFiles(folder, { "in/a.csv": "", "in/b.CSV": "" });
  await until(["a.csv: null", "b.CSV: Its extension is in another case than the trigger's"]);
});

test("a file that comes while its key is in use can be fired again", async () => {
  const { folder, rig, poll } = await watching(["in/a.csv", "in/b.csv"]);
  const trigger = `{ file: { path: "${folder}/in/*.csv", stable: 2s }, input: { name: "\${{ trigger.file.name }}" } }`;
  await rig.apply("f", `key: load\ninputs: { name: {} }\ntriggers: { t: ${trigger} }\n${ENDLESS}`);
  await poll(() => rig.record("f/t")).toMatchObject([{ outcome: "started" }, { canFireAgain: true }]);
  await rig.cancel((await rig.runs("f"))[0]);
  await rig.request("POST", "/v1/triggers/f/t/fire", { entry: (await rig.record("f/t"))[1].entry });
  expect((await rig.runs("f")).map(({ input }) => input.name).sort()).toEqual(["a.csv", "b.csv"]);
});
