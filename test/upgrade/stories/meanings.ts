import { join } from "node:path";
import { expect } from "vitest";
import { writeFiles } from "../../support/folder.ts";
import { eventually, type Story } from "../site.ts";

/** Definitions that a later release could read otherwise, or refuse. */
export const MEANINGS: Record<string, Story> = {
  async "an item keeps a name that expressions have since been given"(site) {
    const run = await site.start(
      "naming",
      `
tasks:
  all:
    each:
      in: [{ key: a }, { key: b }]
      as: task
      tasks: { one: { worker: { queue: named, input: { key: "\${{ task.key }}" } } } }`,
    );
    await site.work("named");
    await run.reached("one", "queued");
    return async () => {
      const again = await site.start("naming");
      const keys = [await site.work("named"), await site.work("named"), await site.work("named")];
      expect(keys.map(({ key }) => key)).toEqual(["b", "a", "b"]);
      for (const one of [run, again]) expect(await one.ended()).toMatchObject({ status: "succeeded" });
    };
  },

  async "a file trigger's pattern matches what it matched"(site) {
    const folder = join(site.cwd, "patterns");
    const names = (n: number) => [`eu/${n}.csv`, `us/deep/${n}.tsv`];
    const land = (n: number) =>
      writeFiles(folder, Object.fromEntries([...names(n), `asia/${n}.csv`, `eu/${n}.txt`].map((name) => [name, ""])));
    await site.save(
      "matching",
      `
triggers: { landed: { file: { path: "${folder}/{eu,us}/**/[0-9].@(csv|tsv)", stable: 1ms } } }
tasks: { t: { script: return 1 } }
outputs: { path: "\${{ trigger.file.path }}" }`,
    );
    const fired = (count: number) =>
      eventually(async () => {
        const runs = await site.get("/v1/runs?flow=matching&status=succeeded");
        return runs.length >= count && runs.map(({ output }) => output.path.slice(folder.length + 1)).sort();
      });
    land(1);
    await fired(2);
    return async () => {
      land(2);
      expect(await fired(4)).toEqual([...names(1), ...names(2)].sort());
    };
  },

  async "an order that was undone is retried from its beginning"(site) {
    const run = await site.start(
      "ordering",
      `
tasks:
  charge: { worker: { queue: charge, input: { key: "\${{ run.id }}" } } }
  ship: { worker: ship }
  refund: { worker: refund }
  undone: { fail: Undone }
edges: [charge -> ship, { from: ship, on: failed, to: refund }, refund -> undone]`,
    );
    await site.work("charge");
    await site.work("ship", {}, "FAILED");
    await site.work("refund");
    await run.ended();
    return async () => {
      expect((await site.server.request("POST", `/v1/runs/${run.id}/retry`, {})).status).toBe(409);
      await run.act("retry", { from: "charge" });
      expect(await site.work("charge")).toEqual({ key: run.id });
      await site.work("ship");
      expect(await run.ended()).toMatchObject({ status: "succeeded" });
    };
  },
};
