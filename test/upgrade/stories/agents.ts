import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { writeFiles } from "../../support/folder.ts";
import { eventually, type Story } from "../site.ts";
import { sql } from "../tables.ts";

/** A shell command that waits for a file, and gives up after five minutes. */
export const until = (file: string) => `n=0; until [ -e ${file} ] || [ $((n += 1)) = 1500 ]; do sleep 0.2; done`;

const digest = (file: string) => createHash("sha256").update(readFileSync(file)).digest("hex");

export const AGENTS: Record<string, Story> = {
  async "the release's agent ends its command, takes another, and keeps watching its files"(site) {
    await site.agent("db1", "released", await site.invite("db1", { role: "db" }));
    await site.call("PUT", "/v1/secrets/db_password", { value: "correct-horse" });
    const run = await site.start(
      "dumping",
      `
tasks:
  dump:
    run: 'echo "before $P"; ${until(`${site.cwd}/dumped`)}; echo "after $P"; echo 42 >$BATON_OUTPUT'
    env: { P: "\${{ secrets.db_password }}" }
    agent: db1
  next: { run: 'echo "next $P"', env: { P: "\${{ secrets.db_password }}" }, agent: { role: db }, timeout: 1m }
outputs: { n: "\${{ tasks.dump.output }}" }`,
    );
    writeFiles(site.cwd, { "sftp/old.csv": "" });
    await site.save(
      "watching",
      `
triggers: { landed: { file: { path: "${site.cwd}/sftp/*.csv", stable: 1ms, agent: db1 } } }
tasks: { t: { script: return 1 } }
outputs: { name: "\${{ trigger.file.name }}" }`,
    );
    const seen = async () =>
      (await site.get("/v1/runs?flow=watching&status=succeeded")).map(({ output }) => output.name);
    // The agent hears of a trigger with its next order.
    await (await site.start("nudge", "tasks: { t: { run: 'true', agent: db1 } }")).ended();
    await eventually(async () => (await run.log()).includes("\n") && (await seen()).length === 1);
    return async () => {
      writeFiles(site.cwd, { dumped: "", "sftp/new.csv": "" });
      expect(await run.ended()).toMatchObject({ status: "succeeded", output: { n: 42 } });
      expect(await run.log()).toBe("before ***\nafter ***\nnext ***\n");
      await eventually(async () => (await seen()).includes("new.csv"));
      expect(await seen()).toEqual(["new.csv", "old.csv"]);
    };
  },

  async "a copy that is under way reaches an agent that was upgraded meanwhile"(site) {
    const [source, target] = [join(site.cwd, "big.dump"), join(site.cwd, "copy.dump")];
    writeFileSync(source, Buffer.alloc(8_000_000, "a dump of some rows\n"));
    await site.agent("sender", "released", await site.invite("sender"));
    const receiver = await site.agent("receiver", "released", await site.invite("receiver"));
    receiver.child.kill();
    await receiver.ended;
    const run = await site.start(
      "copying",
      `tasks: { move: { copy: { from: { agent: sender, path: ${source} }, to: { agent: receiver, path: ${target} } } } }`,
    );
    await eventually(async () => (await sql(site, "SELECT n FROM pieces")).length > 1);
    return async () => {
      await site.agent("receiver", "current");
      expect(await run.ended()).toMatchObject({ status: "succeeded" });
      expect(digest(target)).toBe(digest(source));
    };
  },

  async "a token from before enrols an agent, which takes the task that waited for it"(site) {
    const token = await site.invite("late");
    const run = await site.start("awaiting", "tasks: { t: { run: echo here, agent: late } }");
    return async () => {
      await site.agent("late", "current", token);
      expect(await run.ended()).toMatchObject({ status: "succeeded" });
    };
  },
};
