import { expect, test } from "vitest";
import { conductorApi, simple } from "../conductor/api.ts";
import { child, system } from "../conductor/shapes.ts";
import { baton } from "../support/cli.ts";
import { describeStores, storeArgs } from "../support/databases.ts";
import { startServer } from "../support/server.ts";
import { buildRelease, cliOf, describeReleases } from "./releases.ts";
import { eventually } from "./site.ts";

const OPTION = "--anonymous-conductor";
const handler = (name) => ({ name, event: "conductor:a:b", actions: [{ action: "start_workflow" }] });
const schedule = (name) => ({ name, cronExpression: "0 0 2 29 2 ?", startWorkflowRequest: { name: "plain" } });

const withoutKey = ({ url }) =>
  conductorApi(async (method, path, body) => {
    const response = await fetch(url + path, { method, body: JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, text, body: /^[[{]/.test(text) ? JSON.parse(text) : undefined };
  });

describeReleases((release) => {
  if (release !== "0.1.0") return;
  describeStores((store) => {
    test(`${OPTION} opens nothing that the release kept for keys`, async () => {
      const args = await storeArgs(store);
      const old = await startServer({ args, cli: cliOf(buildRelease(release)) });
      const [keyed, keyless, { cwd }] = [conductorApi(old.request), withoutKey(old), old];
      const secret = system("NOOP", "n", { key: "${workflow.secrets.KEY}" });
      await keyed.define([secret, child("inner", [simple("job")])], { name: "pay" });
      const once = { name: "pay", idempotencyKey: "order-1" };
      const parent = await keyed.start(once);
      const inner = await eventually(async () => (await keyed.workflow(parent)).tasks[1].subWorkflowId);
      await keyed.workflow(inner);
      const plain = await keyless.run(["open_job"], { name: "plain" });
      for (const [name, api] of Object.entries({ keyed, keyless })) {
        await api.call("POST", "/event", handler(name));
        await api.call("POST", "/scheduler/schedules", schedule(name));
      }
      await old.request("POST", "/v1/flows", { file: "f.yaml", source: "tasks: { job: { worker: job } }" });
      const flow = (await old.request("POST", "/v1/runs", { flow: "f" })).body.id;
      await old.kill("SIGTERM");

      async function obstacles() {
        const { code, stderr } = await baton(["serve", "--port", "0", OPTION, ...args], { cwd });
        expect(code).toBe(2);
        return stderr.match(/(?<=^ {2}The )\w+ [\w-]+/gm).sort();
      }
      async function tidy(work) {
        const server = await startServer({ args, cwd });
        await work(conductorApi(server.request));
        await server.kill("SIGTERM");
      }
      const runs = [parent, inner].map((id) => `run ${id}`).sort();
      expect(await obstacles()).toEqual(["handler keyed", ...runs, "schedule keyed", "workflow pay"]);

      // Changing a run, or pausing a schedule, does not take its mark away.
      await tidy(async (api) => {
        expect(await api.start(once)).toBe(parent);
        await api.call("DELETE", "/metadata/workflow/pay/1");
        await api.call("DELETE", `/workflow/${parent}/terminate-remove`);
        await eventually(async () => (await api.workflow(inner)).status === "TERMINATED");
        await api.call("PUT", "/scheduler/schedules/keyed/pause");
      });
      expect(await obstacles()).toEqual(["handler keyed", `run ${inner}`, "schedule keyed"]);

      await tidy(async (api) => {
        await api.call("DELETE", `/workflow/${inner}/remove`);
        await api.call("PUT", "/event", handler("keyed"));
        await api.call("POST", "/scheduler/schedules", schedule("keyed"));
      });
      const opened = withoutKey(await startServer({ args: [...args, OPTION], cwd }));
      expect((await opened.work("open_job")).workflowInstanceId).toBe(plain);
      expect([await opened.poll("job"), (await opened.send("GET", `/workflow/${flow}`)).status]).toEqual([
        undefined,
        401,
      ]);
    });
  });
});
