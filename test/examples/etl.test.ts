import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/folder.ts";
import { pathOf, serveJob } from "./job.ts";

const QUICK = { "stable: 5s": "stable: 100ms", "default: 100": "default: 1", "delay: 1s": "delay: 1ms" };
const rows = (count, bad = []) => Array.from({ length: count }, (_, id) => `${id},${bad.includes(id) ? "x" : 5}\n`);
const csv = (count, bad?) => ["id,amount\n", ...rows(count, bad)].join("");

test("files that land while the server is down load once each, whatever their name or size", async () => {
  const { server, cwd, baton, get, eventually, ended } = await serveJob("etl", QUICK);
  const awkward = "a b'; $(x).csv";
  await server.kill();
  writeFiles(join(cwd, "data/inbox"), { [awkward]: csv(100, [7]), "empty.csv": "" });
  await server.restart();
  const idOf = async (text) => (await eventually(async () => (await get(`/v1/runs?text=${text}`))[0])).id;
  const [id, empty] = [await idOf("a b'"), await idOf("empty.csv")];

  expect(pathOf(await ended(empty))).toBe("split load publish archive");
  expect((await ended(id)).status).toBe("succeeded");
  expect(readFileSync(join(cwd, "data/published", awkward), "utf8")).toBe(rows(100).toSpliced(7, 1).join(""));
  const [misspelt, shown, log, record] = await Promise.all([
    server.baton("logs", id, "insret"),
    baton("show", id),
    baton("logs", id, "insert", "--item", "7"),
    baton("triggers", "etl", "landed"),
  ]);
  expect(shown).toMatch(/100 items: 1 failed, 99 succeeded\n {2}insert\[7\] +failed.*\n {2}and 99 more\n/);
  expect(misspelt.stderr).toContain("nothing from that task");
  expect(log).toBe("insert[7] | 7,x\ninsert[7] | 7,x");
  expect(record.match(/\.csv +started/g)).toHaveLength(2);
});

test("bad chunks page someone, who mends one and skips the other, and the file is published", async () => {
  const { cwd, baton, get, eventually, ended } = await serveJob("etl", QUICK);
  writeFiles(join(cwd, "data/inbox"), { "monday.csv": csv(4, [1, 2]) });
  const page = await eventually(async () => (await get("/v1/runs?flow=page"))[0]);
  const id = page.input.alert.run;
  expect((await ended(id)).error).toContain("2 of 4 items failed");

  writeFiles(join(cwd, "data/work", id), { "chunks/aaab": "1,9\n" });
  expect(await baton("resolve", id, "insert", "skip", "--item", "2", "--reason", "Junk")).toContain("retry --failed");
  expect(await baton("retry", "--flow", "etl", "--since", "1d", "--failed", "--yes")).toBe("Retried 1 of 1.");
  const { status, attempts } = await ended(id);
  expect([status, attempts.filter(({ item }) => item === 0 || item === 3).length]).toEqual(["succeeded", 2]);
  expect(readFileSync(join(cwd, "data/published/monday.csv"), "utf8")).toBe("0,5\n1,9\n3,5\n");
  await baton("retry", id, "--from", "publish");
  expect((await ended(id)).status).toBe("succeeded");
});

test("someone is paged when no file has come in time", async () => {
  const { get, eventually } = await serveJob("etl", { '"0 4 * * *"': '"* * * * * *"' });
  const page = await eventually(async () => (await get("/v1/runs?flow=page"))[0]);
  expect(page.input.alert).toMatchObject({ event: "missing", flow: "etl" });
});
