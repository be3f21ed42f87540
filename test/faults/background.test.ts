import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { eventually, startAgent, startFlow, until } from "../agent/rig.ts";
import { baton } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

const places = {
  async "baton run"(task) {
    await baton(["run", "f.yaml"], { cwd: tempFolder({ "f.yaml": `tasks: { a: { ${task} } }` }) });
  },
  async "a server"(task) {
    const server = await startServer();
    await (await startFlow(server, `tasks: { a: { ${task} } }`)).ended();
    await server.kill("SIGTERM");
  },
  async "an agent"(task) {
    const server = await startServer();
    const agent = await startAgent(server, "one");
    await (await startFlow(server, `tasks: { a: { ${task}, agent: one } }`)).ended();
    await agent.kill("SIGTERM");
  },
};

test.each(Object.keys(places))("a nohup child can still print after its task and %s have ended", async (place) => {
  const printing = "head -c 2000000 /dev/zero && echo again && echo error >&2";
  const cwd = tempFolder({ "daemon.sh": `${until("go")}; ${printing} && touch printed` });
  await places[place](`run: "nohup sh daemon.sh &", cwd: ${cwd}`);
  writeFileSync(join(cwd, "go"), "");
  await eventually(() => existsSync(join(cwd, "printed")));
});
