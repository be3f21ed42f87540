import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { ROOT } from "../../../scripts/project.js";
import { CLI } from "../../support/cli.ts";
import { deferToSuiteEnd } from "../../support/databases.ts";
import { conductorApi } from "../api.ts";
import { choice, fork, handler, inline, schedule, task, workflow } from "./definitions.ts";
import { hasPrivateNetworks, privateNetwork } from "./private-network.ts";

const [OLD_PORT, NEW_PORT] = [8090, 8080];
const [OLD, NEW] = [OLD_PORT, NEW_PORT].map((port) => `http://127.0.0.1:${port}`);
const PATIENCE_MS = 10 * 60_000;
const EVENTUALLY = { timeout: PATIENCE_MS, interval: 100 };
const MANUAL = readFileSync(join(ROOT, "docs/migrating.md"), "utf8");
const blocks = (language) =>
  Array.from(MANUAL.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms")), ([, text]) => text);
const peer = (name) =>
  spawnSync(join(ROOT, ".ci/peer"), [name], { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }).stdout.trim();

const JAVA = peer("java");
const JAR = JAVA && hasPrivateNetworks() && peer("conductor");

const FRUGAL = [
  "-XX:TieredStopAtLevel=1",
  "-XX:+UseSerialGC",
  "-Xms512m",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:-BytecodeVerificationRemote",
];

// Conductor gives a request 3 seconds and a script 4, and on a busy machine the first of each can take longer.
const PATIENT_REQUEST = { connectionTimeOut: PATIENCE_MS, readTimeOut: PATIENCE_MS };
const PATIENT_SCRIPTS = { CONDUCTOR_SCRIPT_MAX_EXECUTION_SECONDS: `${PATIENCE_MS / 1000}` };

const FACTS = {
  run: "${workflow.workflowId}",
  self: "${CPEWF_TASK_ID}",
  at: "${charge.endTime}",
  by: "${charge.workerId}",
};
const ORDER = [
  task("charge", "SIMPLE", { cents: "${workflow.input.cents}", region: "${workflow.env.REGION}" }),
  inline("draw", "({ luck: Math.random(), at: Date.now() })"),
  inline("label", "$.run.slice(0, 8) + $.self.slice(-4) + $.at", FACTS),
  ...fork(
    [task("ping", "HTTP", { http_request: { uri: `${OLD}/health?from=task`, method: "GET", ...PATIENT_REQUEST } })],
    [
      task("total", "JSON_JQ_TRANSFORM", {
        luck: "${draw.output.result.luck}",
        queryExpression: "[.luck < 1, 2] | length",
      }),
    ],
    [task("wrap", "SUB_WORKFLOW", { label: "${label.output.result}" }, { subWorkflowParam: { name: "wrapping" } })],
  ),
  task(
    "rounds",
    "DO_WHILE",
    {},
    {
      loopCondition: "$.rounds.iteration < $.count.result",
      loopOver: [
        inline("count", "$.n", { n: "${total.output.result}" }),
        task("note", "SET_VARIABLE", { round: "${rounds.output.iteration}" }),
      ],
    },
  ),
  task("tell", "EVENT", { joined: "${join.output}" }, { sink: "conductor:told" }),
];
const WORKFLOWS = [
  workflow("audit", [task("summarize", "SUMMARIZE")]),
  workflow("greeting", [task("noop", "NOOP")], { inputTemplate: { who: "world" } }),
  workflow("order", [task("charge")], { failureWorkflow: "wrapping" }),
  workflow("order", ORDER, { version: 2 }),
  workflow("wrapping", [inline("fold", "$.parent", { parent: "${workflow.parentWorkflowId}" })]),
  // Conductor's scripts find Java's methods among a map's keys.
  workflow("sorting", [
    choice(
      "pick",
      "Object.keys($.parcel).length == 1 ? 'one key' : 'other'",
      { parcel: "${workflow.input.parcel}" },
      { "one key": [task("ship")] },
      [task("sort_by_hand", "NOOP")],
    ),
  ]),
];

describe.skipIf(!JAR && !process.env.CI)(
  "a real Conductor (needs Java 21, Maven and unshare)",
  { timeout: PATIENCE_MS },
  () => {
    const defer = deferToSuiteEnd();
    let network: Awaited<ReturnType<typeof privateNetwork>>;
    let [old, baton, key] = [undefined, undefined, ""];

    const requestsSeen = () => readFileSync(join(network.cwd, "access.log"), "utf8").trim().split("\n");
    const run = (...args) =>
      network.start([process.execPath, CLI, "import", "--limit", `script-ms=${PATIENCE_MS}`, ...args]).ended;
    const endsAs = (id, status) => expect.poll(async () => (await old.workflow(id)).status, EVENTUALLY).toBe(status);
    async function work(...results) {
      for (const status of results) {
        const poll = () => old.poll("charge", { workerid: "till", timeout: 100 });
        const polled = await vi.waitUntil(poll, EVENTUALLY);
        await old.update(polled, status, { workerId: "till", outputData: { receipt: polled.taskId } });
      }
    }

    beforeAll(async () => {
      expect(JAR, "Conductor's jar, Java and a private network").toBeTruthy();
      network = await privateNetwork([OLD_PORT, NEW_PORT], defer);
      const log = { enabled: true, buffered: false, rotate: false, directory: network.cwd, prefix: "access" };
      const settings = {
        "server.address": "127.0.0.1",
        "server.port": OLD_PORT,
        "logging.level.root": "WARN",
        "logging.level.org.springframework.boot.web.embedded.tomcat": "INFO",
        "conductor.integrations.ai.enabled": false,
        "springdoc.api-docs.enabled": false,
        "conductor.app.sweeperThreadCount": 1,
        "conductor.app.systemTaskWorkerPollInterval": "250ms",
        "server.tomcat.accesslog.pattern": "%{User-Agent}i %m %U%q %{Authorization}i %{X-Authorization}i",
        ...Object.fromEntries(Object.entries(log).map(([name, value]) => [`server.tomcat.accesslog.${name}`, value])),
      };
      const java = [JAVA, ...FRUGAL, `-Djava.io.tmpdir=${network.cwd}`, "-jar", JAR];
      const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
      const conductor = network.start([...java, ...flags], {
        defer,
        env: { CONDUCTOR_ENV_REGION: "north", ...PATIENT_SCRIPTS },
      });
      await conductor.printed(/Tomcat started/);
      old = conductorApi(network.reach(OLD_PORT));
      await old.defineTasks({ name: "charge", retryCount: 1, retryDelaySeconds: 0 });
      await old.call("PUT", "/metadata/workflow", WORKFLOWS);
      await old.call("POST", "/event", handler("welcome", "conductor:greeting:done", "wrapping"));
      for (const each of [schedule("nightly", "order"), schedule("audits", "audit")])
        await old.call("POST", "/scheduler/schedules", each);
    }, PATIENCE_MS);

    test("is assessed without a Baton server, as the manual shows", async () => {
      const { code, stdout } = await run(OLD, "--dry-run");
      expect(stdout.split("\n")).toEqual(expect.arrayContaining(blocks("text")[0].trimEnd().split("\n")));
      expect([code, stdout.split("\n").at(-2)]).toEqual([1, "3 differs, 5 same, 2 unsupported. Nothing was changed."]);
    });

    test("has its runs replayed with no false alarm, and a planted difference is found", async () => {
      const good = await old.start({ name: "order", input: { cents: 5 } });
      await work("FAILED", "COMPLETED");
      const failed = await old.start({ name: "order", version: 1 });
      await work("FAILED", "FAILED");
      await endsAs(failed, "FAILED");
      const retried = await old.start({ name: "order", version: 1 });
      await work("FAILED_WITH_TERMINAL_ERROR");
      await endsAs(retried, "FAILED");
      await old.call("POST", `/workflow/${retried}/retry`);
      await work("COMPLETED");
      await endsAs(retried, "COMPLETED");
      const terminated = await old.start({ name: "order", version: 1 });
      await old.call("DELETE", `/workflow/${terminated}`);
      const planted = await old.start({ name: "sorting", input: { parcel: { grams: 1 } } });
      const finished = "/workflow/search?query=status%20IN%20(COMPLETED,FAILED,TERMINATED)";
      // Three of them are runs of "wrapping".
      await expect.poll(async () => (await old.call("GET", finished)).totalHits, EVENTUALLY).toBe(8);

      const pings = () => requestsSeen().filter((line) => line.includes("from=task"));
      const sent = pings();
      const all = await run(`${OLD}/api`, "--verify");
      expect(all.stdout.split("\n")).toEqual(
        expect.arrayContaining([
          `sorting ${planted}: differs`,
          ...blocks("text")[1].trimEnd().split("\n"),
          `order ${retried}: not replayed. It was retried by hand, or paused and resumed`,
          `order ${terminated}: not replayed. It was terminated from outside`,
          "No run was replayed of: audit, greeting",
          "Runs: 5 same, 1 different, 2 not replayed.",
        ]),
      );
      expect(all.code).toBe(1);
      expect([sent.length > 0, pings()]).toEqual([true, sent]);

      const named = await run(OLD, "--verify", "--id", `${good},${failed}`, "--json");
      expect([named.code, JSON.parse(named.stdout).runs.map(({ result }) => result)]).toEqual([0, ["same", "same"]]);
      const newest = await run(OLD, "--verify", "--workflow", "order", "--count", "1", "--json");
      expect([newest.code, JSON.parse(newest.stdout).runs]).toMatchObject([1, [{ id: terminated, result: "skipped" }]]);
    });

    test("is imported, switched over and sent back, as the manual shows", async () => {
      await network.start([process.execPath, CLI, "serve"], { env: { BATON_DRAIN: "0s" } }).printed(/serving at/);
      key = readFileSync(join(network.cwd, ".baton/admin.key"), "utf8").trim();
      baton = conductorApi(network.reach(NEW_PORT, { authorization: `Bearer ${key}` }));
      async function follow(word) {
        const script = blocks("sh").find((text) => text.includes(word));
        const env = { OLD, NEW, BATON_KEY: key, no_proxy: "*" };
        expect(await network.start(["bash", "-eo", "pipefail", "-c", script], { env }).ended).toMatchObject({
          code: 0,
        });
      }

      const first = await run(OLD);
      expect([first.code, first.stdout]).toEqual([1, expect.stringMatching(/; 8 created, 2 refused\.\n$/)]);
      const essence = ({ createTime, updateTime, ...def }) => def;
      const path = "/metadata/workflow/order?version=2";
      expect(essence(await baton.call("GET", path))).toEqual(essence(await old.call("GET", path)));
      expect(await baton.call("GET", "/scheduler/schedules")).toMatchObject([{ name: "nightly", paused: true }]);

      await follow("/pause");
      const second = await run(OLD);
      expect(second.stdout).toMatch(/; 2 refused, 8 unchanged\. Nothing was changed\.\n$/);
      expect(await baton.call("GET", "/scheduler/schedules")).toMatchObject([{ paused: false }]);

      await baton.define(["job"], { name: "written_on_baton" });
      await follow("copy()");
      expect(await old.call("GET", "/metadata/workflow/written_on_baton")).toMatchObject({ tasks: [{ name: "job" }] });

      const imports = requestsSeen().filter((line) => line.startsWith("baton-import"));
      expect(new Set(imports.map((line) => line.replace(/ \/\S+/, "")))).toEqual(new Set(["baton-import GET - -"]));
      expect(requestsSeen().join()).not.toContain(key);
    });
  },
);
