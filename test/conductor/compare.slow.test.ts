import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { startProcess } from "../support/cli.ts";
import { describeStores, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

/** A program that replays runs recorded on a real Conductor, and reports where a server's answers differ. */
const TOOL = process.env.CONDUCTOR_COMPARE;
const ALLOWED = fileURLToPath(new URL("compare-allowed.txt", import.meta.url));

describeStores((store) => {
  test.skipIf(!TOOL && !process.env.CI)(
    "agrees with the recording of Conductor (needs CONDUCTOR_COMPARE)",
    { timeout: 15 * 60_000 },
    async () => {
      expect(TOOL, "CONDUCTOR_COMPARE").toBeTruthy();
      const server = await startServer({ args: await storeArgs(store) });
      const tool = startProcess(TOOL, [server.url, "--key", server.key, "--allow", ALLOWED], { cwd: server.cwd });
      const { code, stdout, stderr } = await tool.ended;
      // Counting them also catches a case that is still listed although it agrees.
      const allowed = readFileSync(ALLOWED, "utf8").trim().split("\n").length;
      expect(stdout + stderr).toMatch(new RegExp(`^\\d+ cases: \\d+ agree, 0 differ, ${allowed} allowed, 0 where`));
      expect(code).toBe(0);
    },
  );
});
