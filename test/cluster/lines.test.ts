import { expect, test } from "vitest";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { startMember } from "./member.ts";

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("two servers share a rate, and one serves its line once the other has died", async () => {
    const url = await newDatabase(name);
    const [one, two] = await Promise.all([startMember(url), startMember(url)]);
    const rate = "rate: { name: partner, limit: 3, per: 700ms }";
    await one.apply("paced", `tasks: { a: { delay: 1ms, ${rate} }, b: { set: { done: true }, ${rate} } }`);
    const ids = await Promise.all([one, two, one, two, one, one].map((server) => server.start("paced")));
    await one.kill();
    const runs = await Promise.all(ids.map((id) => two.end(id)));
    expect(runs.map(({ status }) => status)).toEqual(ids.map(() => "succeeded"));
    const begins = runs.flatMap(({ attempts }) => attempts.map(({ startedAt }) => Date.parse(startedAt))).sort();
    expect(begins.slice(3).filter((atMs, index) => atMs - begins[index] < 700)).toEqual([]);
  });
});
