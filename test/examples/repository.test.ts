import { appendFileSync, chmodSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { startMember } from "../cluster/member.ts";
import { baton, CLI, startBaton, startProcess } from "../support/cli.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

function checkOut() {
  const folder = tempFolder();
  cpSync(join(ROOT, "examples/repository"), folder, { recursive: true });
  return folder;
}

/** Runs a script that has `baton` on its path. `timeout` also ends what the script has started. */
function shell(script, cwd, env = {}) {
  const bin = tempFolder({ baton: `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(bin, "baton"), 0o755);
  const PATH = `${bin}:${process.env.PATH}`;
  return startProcess("timeout", ["50", "bash", "-c", script], {
    cwd,
    env: { PATH, no_proxy: "*", NODE_EXTRA_CA_CERTS: "", ...env },
  }).ended;
}

test("the commands in docs/deploying.md print what it shows", async () => {
  const page = readFileSync(join(ROOT, "docs/deploying.md"), "utf8");
  const lines = [...page.matchAll(/^```console\n(.*?)\n^```/gms)].flatMap(([, text]) => text.split("\n"));
  const typed = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
  const { cwd } = await startServer({ cwd: checkOut() });
  for (const [, text, name] of page.matchAll(/^```yaml\n(# (\w+\.yaml)\n.*?)^```/gms))
    writeFileSync(join(cwd, name), text);
  const { stdout, stderr } = await shell(typed.join("\n"), cwd);
  expect([stdout.trimEnd().split("\n"), stderr]).toEqual([lines.filter((line) => !line.startsWith("$ ")), ""]);
});

describeDatabases(["PostgreSQL"], (name) => {
  test("two teams, each with an agent and an author's key, deploy it onto one cluster", async () => {
    const url = await newDatabase(name);
    const servers = await Promise.all([startMember(url), startMember(url)]);

    async function team(namespace, [one, other], extraCents) {
      const admin = async (...words) => {
        const { code, stdout, stderr } = await one.baton(...words, "--namespace", namespace);
        expect(code, stderr).toBe(0);
        return stdout.trim();
      };
      expect((await one.request("POST", "/v1/namespaces", { name: namespace })).status).toBeLessThan(300);
      await admin("settings", "set", "region", namespace);
      const key = await admin("keys", "create", "ci", "--role", "author");
      const token = await admin("agents", "token", `${namespace}1`, "--label", "role=reports");
      const agent = startBaton(["agent", "--server", other.url, "--token", token, "--drain", "0s"], {
        cwd: tempFolder(),
      });
      await agent.printed(/is connected/);

      const folder = checkOut();
      appendFileSync(join(folder, "flows/scripts/export.sh"), `echo "$REGION,${extraCents}"\n`);
      const deployed = await shell("./deploy.sh && rm -r flows", folder, { BATON_SERVER: one.url, BATON_KEY: key });
      expect(deployed).toMatchObject({ code: 0, stdout: expect.stringContaining("report: saved as version 1\n") });
      const author = (...words) => baton(words, { cwd: folder, env: { BATON_SERVER: other.url, BATON_KEY: key } });
      return { key, author, run: JSON.parse((await author("start", "report", "--wait", "--json")).stdout) };
    }

    const [red, blue] = await Promise.all([team("red", servers, 1), team("blue", servers.toReversed(), 2)]);
    expect([red.run.output, blue.run.output]).toEqual([
      { region: "red", cents: 4201 },
      { region: "blue", cents: 4202 },
    ]);

    const asRed = async (path, body?) => {
      const headers = { authorization: `Bearer ${red.key}`, "content-type": "application/json" };
      const response = await fetch(servers[0].url + path, {
        method: body ? "POST" : "GET",
        headers,
        body: JSON.stringify(body),
      });
      return { status: response.status, text: await response.text() };
    };
    const { source, files } = JSON.parse((await blue.author("flows", "report", "--json")).stdout);
    expect((await asRed(`/v1/runs/${blue.run.id}`)).status).toBe(404);
    expect((await asRed("/v1/keys", { name: "more", roles: ["admin"] })).status).toBe(403);
    expect(await asRed("/v1/flows", { file: "copy.yaml", source, files })).toMatchObject({
      status: 400,
      text: expect.stringContaining("scripts/export.sh, which copy.yaml lists, was not uploaded"),
    });
    expect((await asRed("/v1/flows", { file: "ls.yaml", source: "tasks: { a: { run: ls } }" })).status).toBe(400);
  });
});
