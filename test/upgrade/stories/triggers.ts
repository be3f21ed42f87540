import { createHmac } from "node:crypto";
import { join } from "node:path";
import { expect } from "vitest";
import { writeFiles } from "../../support/folder.ts";
import { eventually, type Site, type Story } from "../site.ts";
import { task } from "./workflows.ts";

const runsOf = (site: Site, flow: string) => site.get(`/v1/runs?flow=${flow}`);
const succeededRuns = (site: Site, flow: string, count: number) =>
  eventually(async () => {
    const runs = await site.get(`/v1/runs?flow=${flow}&status=succeeded`);
    return runs.length >= count && runs.reverse();
  });

export const TRIGGERS: Record<string, Story> = {
  async "a backfill goes on down its line, by the calendar that was saved"(site) {
    const source = `
calendars: { bank: bank.txt }
triggers:
  leap: { schedule: { cron: "30 2 29 2 *", zone: Europe/Berlin, except: bank, catch_up: all } }
tasks:
  report: { worker: { queue: report, input: { day: "\${{ trigger.date }}" } } }`;
    await site.post("/v1/flows", { file: "leap.yaml", source, calendars: { bank: ["2016-02-29"] } });
    await site.post("/v1/triggers/leap/leap/backfill", { from: "2008-01-01", to: "2024-12-31" });
    await site.work("report");
    const second = await site.claim("report");
    return async () => {
      await site.answer(second);
      for (const day of ["2020-02-29", "2024-02-29"]) expect(await site.work("report")).toEqual({ day });
      const runs = await succeededRuns(site, "leap", 4);
      expect(runs.map(({ date }) => date)).toEqual([2008, 2012, 2020, 2024].map((year) => `${year}-02-29`));
      expect(await site.get("/v1/runs?trigger=leap")).toHaveLength(4);
      expect(await site.get(`/v1/runs/${runs[0].id}`)).toMatchObject({ date: "2008-02-29" });
      await site.post("/v1/triggers/leap/leap/backfill", { from: "2004-01-01", to: "2024-12-31", skipSucceeded: true });
      expect(await site.work("report")).toEqual({ day: "2004-02-29" });
    };
  },

  async "a trigger names the inputs that it works out"(site) {
    const source = `
inputs: { day: { default: never }, size: { default: 1 } }
triggers: { now: { manual: {}, input: { day: "\${{ 'to' + 'day' }}", size: 2 } } }
tasks: { t: { script: return 1 } }`;
    await site.save("dated", source);
    return async () => {
      const { triggers } = (await site.get("/v1/flows")).find(({ name }) => name === "dated");
      expect(triggers.now).toMatchObject({ input: { size: 2 }, computed: ["day"] });
    };
  },

  async "a disabled schedule stays so, and fires once enabled"(site) {
    await site.save("ticking", 'triggers: { tick: { schedule: "* * * * * *" } }\ntasks: { t: { script: return 1 } }');
    await succeededRuns(site, "ticking", 1);
    const turn = (verb: string) => site.post(`/v1/triggers/ticking/tick/${verb}`);
    await turn("disable");
    const { length } = await succeededRuns(site, "ticking", (await runsOf(site, "ticking")).length);
    return async () => {
      expect(await runsOf(site, "ticking")).toHaveLength(length);
      await turn("enable");
      await succeededRuns(site, "ticking", length + 1);
      await turn("disable");
    };
  },

  async "a webhook knows its secret and the deliveries that it has had"(site) {
    await site.call("PUT", "/v1/secrets/hook", { value: "swordfish" });
    await site.save(
      "hooked",
      "triggers: { push: { webhook: { secret: hook } } }\ntasks: { t: { script: return trigger.body } }",
    );
    async function deliver(id: string) {
      const body = JSON.stringify({ id });
      const signature = `sha256=${createHmac("sha256", "swordfish").update(body).digest("hex")}`;
      const headers = { "content-type": "application/json", "x-hub-signature-256": signature, "x-delivery-id": id };
      return (await site.fetch("/v1/hooks/hooked/push", headers, body)).json();
    }
    const { run } = await deliver("one");
    await succeededRuns(site, "hooked", 1);
    return async () => {
      expect(await deliver("one")).toEqual({ run, repeated: true });
      expect(await deliver("two")).toMatchObject({ repeated: false });
    };
  },

  async "a flow in --flows keeps its folder, and its files do not fire again"(site) {
    const folder = join(site.cwd, "flows");
    writeFiles(folder, {
      "inbox/old.csv": "old",
      "show.sh": 'cat "$1"',
      "load.yaml": `
triggers: { landed: { file: { path: inbox/*.csv, stable: 1ms } } }
tasks: { show: { run: [sh, show.sh, "\${{ trigger.file.path }}"], parse: text } }
outputs: { text: "\${{ tasks.show.output }}" }`,
    });
    await succeededRuns(site, "load", 1);
    return async () => {
      writeFiles(folder, { "inbox/new.csv": "new" });
      await succeededRuns(site, "load", 2);
      expect((await runsOf(site, "load")).map(({ output }) => output.text)).toEqual(["new", "old"]);
    };
  },

  async "a run that fails after the upgrade fires what follows it, and its alert"(site) {
    await site.save(
      "follower",
      "triggers: { next: { workflow: { after: leader, on: failed } } }\ntasks: { t: { script: return 1 } }",
    );
    await site.save(
      "pager",
      "inputs: { alert: {} }\ntriggers: { called: { workflow: {} } }\ntasks: { t: { script: return 1 } }",
    );
    const source = `
tasks: { w: { worker: lead } }
alerts: { page: { call: pager, on: failed, missing: "0 6 29 2 *" } }`;
    await site.start("leader", source);
    await site.work("lead", {}, "FAILED");
    for (const flow of ["follower", "pager", "baton.alert"]) await succeededRuns(site, flow, 1);
    const run = await site.start("leader");
    return async () => {
      await site.work("lead", {}, "FAILED");
      await succeededRuns(site, "follower", 2);
      expect((await succeededRuns(site, "pager", 2))[1].input.alert).toMatchObject({ run: run.id, event: "failed" });
    };
  },

  async "a paused schedule of Conductor's keeps its history, and fires once resumed"(site) {
    await site.call("PUT", "/api/metadata/workflow", [{ name: "timed", tasks: [task("t", "NOOP")] }]);
    const schedule = {
      name: "often",
      cronExpression: "* * * * * ?",
      startWorkflowRequest: { name: "timed", input: { n: 1 } },
    };
    await site.post("/api/scheduler/schedules", schedule);
    await succeededRuns(site, "timed", 1);
    const turn = (verb: string) => site.call("PUT", `/api/scheduler/schedules/often/${verb}`, {});
    await turn("pause");
    const { length } = await runsOf(site, "timed");
    return async () => {
      expect(await runsOf(site, "timed")).toHaveLength(length);
      await turn("resume");
      expect((await succeededRuns(site, "timed", length + 1)).at(-1).input).toMatchObject({ n: 1 });
      await turn("pause");
    };
  },
};
