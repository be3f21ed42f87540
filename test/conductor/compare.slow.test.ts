import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, createServer, request } from "node:http";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startProcess } from "../support/cli.ts";
import { describeStores, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";

/** A program that replays runs recorded on a real Conductor, and reports where a server's answers differ. */
const TOOL = process.env.CONDUCTOR_COMPARE;
const ALLOWED = fileURLToPath(new URL("compare-allowed.txt", import.meta.url));

/** The tool sends no key, and some of its definitions name a secret. Gives the URL of a proxy that adds one. */
async function withKey({ url, key }) {
  // On both sides it is the client that closes an idle connection, so that no request meets a closing one.
  const agent = new Agent({ keepAlive: true, timeout: 30_000 });
  const proxy = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const options = {
      agent,
      method: incoming.method,
      headers: { ...incoming.headers, authorization: `Bearer ${key}` },
    };
    const passed = request(url + incoming.url, options, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(passed).on("error", () => outgoing.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => {
    proxy.close().closeAllConnections();
    agent.destroy();
  });
  return `http://127.0.0.1:${proxy.address().port}`;
}

describeStores((store) => {
  test.skipIf(!TOOL && !process.env.CI)(
    "agrees with the recording of Conductor (needs CONDUCTOR_COMPARE)",
    { timeout: 15 * 60_000 },
    async () => {
      expect(TOOL, "CONDUCTOR_COMPARE").toBeTruthy();
      const server = await startServer({ args: await storeArgs(store) });
      const tool = startProcess(TOOL, [await withKey(server), "--allow", ALLOWED], { cwd: server.cwd });
      const { code, stdout, stderr } = await tool.ended;
      // Counting them also catches a case that is still listed although it agrees.
      const allowed = readFileSync(ALLOWED, "utf8").trim().split("\n").length;
      expect(stdout + stderr).toMatch(new RegExp(`^\\d+ cases: \\d+ agree, 0 differ, ${allowed} allowed, 0 where`));
      expect(code).toBe(0);
    },
  );
});
