import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { clientOf } from "../library/rig.ts";
import { baton } from "../support/cli.ts";
import { deferToSuiteEnd } from "../support/databases.ts";
import { writeFiles } from "../support/folder.ts";
import { LACKS_NGINX, startNginx } from "../support/nginx.ts";
import { startServer } from "../support/server.ts";
import { eventually, startAgent, startFlow, until } from "./rig.ts";

const PAYLOAD_BYTES = 3_000_000;

describe.skipIf(LACKS_NGINX)("behind nginx", () => {
  const defer = deferToSuiteEnd();
  let server: Awaited<ReturnType<typeof startServer>>;
  beforeAll(async () => {
    server = await startServer({ defer, args: ["--agent-lease", "8s", "--limit", `payload-bytes=${PAYLOAD_BYTES}`] });
  });

  async function wholeLog(run) {
    let text = "";
    for (let page = { more: true, next: 0, entries: [] }; page.more; ) {
      page = await run.get(`/logs?after=${page.next}`);
      text += page.entries.map((entry) => entry.text).join("");
    }
    return text;
  }

  test.each([
    ["its default limit", "", "plain"],
    ["a lower one", "client_max_body_size 100k;", "tight"],
  ])("the largest result, a loud log and a copy get through %s", async (_limit, settings, name) => {
    const nginx = await startNginx(server.url, settings);
    const { cwd } = await startAgent(server, name, { via: nginx.url });
    const output = "é😀".repeat((PAYLOAD_BYTES - 6) / 6).concat("last");
    // JSON takes six bytes for a control character.
    const log = "\u0001\u0002\u0003😀\n".repeat(150_000);
    const file = randomBytes(1_500_000);
    writeFiles(cwd, { output: JSON.stringify(output), log });
    writeFileSync(join(cwd, "file"), file);
    const run = await startFlow(
      server,
      `
tasks:
  make: { run: 'cat log; cp output $BATON_OUTPUT', cwd: ${cwd}, agent: ${name} }
  fetch: { copy: { from: { agent: ${name}, path: ${cwd}/file }, to: ${cwd}/copy } }`,
    );
    const { status, error, attempts } = await run.ended();
    expect([status, error]).toEqual(["succeeded", null]);
    expect({
      output: attempts[0].output === output,
      log: (await wholeLog(run)) === log,
      copy: readFileSync(join(cwd, "copy")).equals(file),
      wasRefused: nginx.answered(413).length > 0,
    }).toEqual({ output: true, log: true, copy: true, wasRefused: settings !== "" });
    expect(nginx.answered(413).length).toBeLessThan(15);
  });

  test("what the proxy will never take fails its task with the reason, and the agent goes on", async () => {
    const nginx = await startNginx(server.url, "location = /v1/agent/part { return 413; }");
    await startAgent(server, "walled", { via: nginx.url });
    const run = await startFlow(
      server,
      `
tasks:
  large: { run: "head -c 1100000 /dev/zero | tr '\\\\0' x", parse: text, agent: walled }
  small: { run: "true", agent: walled }
edges: [{ from: large, on: failed, to: small }]`,
    );
    expect((await run.ended()).attempts).toMatchObject([
      { status: "failed", error: expect.stringMatching(/The task succeeded, but .* client_max_body_size/) },
      { status: "succeeded" },
    ]);
  });

  test("a request that the proxy singles out is given up", async () => {
    const nginx = await startNginx(server.url, "location = /v1/agent/begin { return 403; }");
    await startAgent(server, "filtered", { via: nginx.url });
    const run = await startFlow(server, "tasks: { t: { run: 'true', agent: filtered } }");
    expect(await run.ended()).toMatchObject({ status: "failed", error: expect.stringContaining("answered 403") });
  });

  test("a command outlasts a proxy that answers 404 while it has no server, but no agent starts on one", async () => {
    const down = join(server.cwd, "down");
    const nginx = await startNginx(server.url, "if (-f $realpath_root/down) { return 404; } root .;");
    const agent = await startAgent(server, "patient", { via: nginx.url });
    const run = await startFlow(server, `tasks: { t: { run: 'echo begun; ${until(down)}', agent: patient } }`);
    await run.logged(/begun/);
    for (const file of [join(nginx.folder, "down"), down]) writeFileSync(file, "");
    const second = await baton(["agent", "--server", nginx.url], { cwd: agent.cwd });
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("answered 404") });
    await eventually(() => nginx.answered(404).filter((path) => path.endsWith("result")).length > 4);
    rmSync(join(nginx.folder, "down"));
    expect(await run.ended()).toMatchObject({ status: "succeeded" });
  });

  test("a worker's result that is too large for the proxy fails its task, which is not done again", async () => {
    const nginx = await startNginx(server.url);
    const { baton: client } = await clientOf(nginx.url, server.key);
    await client.work("bulky", () => ({ text: "x".repeat(1_100_000) }));
    const run = await startFlow(server, "tasks: { t: { worker: bulky, retry: { attempts: 2 } } }");
    expect((await run.ended()).attempts).toMatchObject([{ error: expect.stringContaining("client_max_body_size") }]);
    // Once along with a poll, and once alone.
    expect(nginx.answered(413)).toEqual(["/v1/work", "/v1/work"]);
  });
});
