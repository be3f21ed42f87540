import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, startProcess } from "../support/cli.ts";
import { startServer } from "../support/server.ts";

const FLOW = 'inputs: { name: {} }\ntasks: { a: { set: { name: "${{ inputs.name }}" } } }';

test("bytes that come in by either API or the command line are decoded or refused", async () => {
  const { url, key, cwd } = await startServer();
  const post = async (path, body, type = "application/json") => {
    const headers = { authorization: `Bearer ${key}`, "content-type": type };
    const reply = await fetch(url + path, { method: "POST", headers, body: Buffer.from(body, "latin1") });
    return `${reply.status} ${await reply.text()}`;
  };
  const shell = (script) =>
    startProcess("sh", ["-c", `baton() { "$0" "$CLI" "$@"; }; ${script}`, process.execPath], {
      cwd,
      env: { CLI, BATON_SERVER: url, BATON_KEY: key },
    }).ended;

  writeFileSync(join(cwd, "f.yaml"), `\ufeff${FLOW}`, "utf16le");
  expect(await shell("baton apply f.yaml")).toMatchObject({ code: 0 });

  const start = '{"flow":"f","input":{"name":"M\xfcller \x80"}}';
  expect(await post("/v1/runs", start, "application/json; charset=windows-1252")).toMatch(/^201 .*"Müller €"/);
  for (const path of ["/v1/runs", "/api/workflow"]) {
    expect(await post(path, start)).toMatch(/^400 .*body is not UTF-8 text/);
    expect(await post(`${path}?id=M%FCller`, "{}")).toMatch(/^400 .*query is not UTF-8 text/);
  }

  for (const [script, subject] of [
    [String.raw`printf 'M\374ller' | baton secrets set a`, "The value"],
    [String.raw`baton start f --input "name=$(printf 'M\374ller')"`, "Argument 4"],
    [String.raw`export BATON_SECRET_A="$(printf 'M\374ller')"; baton run f.yaml`, "BATON_SECRET_A"],
  ])
    expect(await shell(script)).toMatchObject({ code: 2, stderr: expect.stringContaining(`${subject} is not UTF-8`) });
});
