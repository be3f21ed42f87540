import { appendFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { FakeClock } from "../support/clock.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { addKind, flowOnLines } from "./lines.ts";

const { source } = await addKind();
const { join, save } = await import("./cluster.ts");

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("one server watches a source, and another takes over when it freezes or stops", {
    timeout: 120_000,
  }, async () => {
    const [url, path] = [await newDatabase(name), `${tempFolder({ "log.txt": "a\n" })}/log.txt`];
    const [frozen, clock] = [new FakeClock(), new FakeClock()];
    const watch = vi.spyOn(source, "watch").mockClear();
    const one = await join(url, frozen);
    await save(one, flowOnLines(path));
    const fired = (...clocks) =>
      expect.poll(
        async () => {
          for (const each of clocks) each.advance(250);
          return (await one.store.listRuns({ limit: 100 })).map(({ input }) => input.text).sort();
        },
        { interval: 50, timeout: 50_000 },
      );
    await fired(frozen, clock).toEqual(["a"]);

    const two = await join(url, clock);
    const untilMs = clock.now() + 15_000;
    appendFileSync(path, "b\n");
    while (clock.now() < untilMs) await fired(frozen, clock).toEqual(["a", "b"]);
    const isTakenOver = () => watch.mock.calls.some((call) => call[4].clock === clock);
    expect(isTakenOver()).toBe(false);

    const [, , staleFire] = watch.mock.lastCall;
    // The first server may still be reading the file, and must not find the next line.
    while (!isTakenOver()) await fired(clock).toEqual(["a", "b"]);
    appendFileSync(path, "c\n");
    await fired(clock).toEqual(["a", "b", "c"]);
    await expect(staleFire({ facts: { line: "stale" }, position: 0 })).rejects.toThrow("has just changed");

    await two.scheduler.stop();
    expect((await two.store.triggers.list({}))[0].lease).toBeUndefined();
    appendFileSync(path, "d\n");
    await fired(frozen).toEqual(["a", "b", "c", "d"]);
  });
});
