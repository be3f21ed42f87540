import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { startProcess } from "../support/cli.ts";
import { startServer } from "../support/server.ts";
import { buildRelease, describeReleases } from "./releases.ts";

const PROGRAM = `
const [library, url, key] = process.argv.slice(1);
const baton = await (await import(library)).connect({ url, key });
await baton.load({ name: "f", text: "tasks: { a: { worker: quick }, b: { worker: endless } }" });
const { id } = await baton.start("f");
await baton.work("quick", (_input, { log }) => (log("Working"), { n: 42 }));
const why = await new Promise((resolve) =>
  baton.work("endless", async (_input, { signal }) => {
    const told = new Promise((stop) => signal.addEventListener("abort", stop));
    await baton.cancel(id);
    await told;
    resolve(signal.reason.code);
    throw signal.reason;
  }),
);
const run = await baton.wait(id);
console.log(run.status, why, run.attempts[0].output.n, (await baton.logs(id))[0].text.trim());
await baton.close();`;

describeReleases((release) => {
  test("its library works, logs and hears of a cancel on today's server", { timeout: 600_000 }, async () => {
    const library = pathToFileURL(join(buildRelease(release), "dist/library/index.js")).href;
    const { url, key, cwd } = await startServer();
    const args = ["--input-type=module", "--eval", PROGRAM, "--", library, url, key];
    const ended = await startProcess(process.execPath, args, { cwd }).ended;
    expect(ended).toEqual({ code: 0, stdout: "canceled canceled 42 Working\n", stderr: "" });
  });
});
