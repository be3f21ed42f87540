import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { openTest } from "../../src/library/index.ts";
import { SteppedClock } from "../runtime/stepped-clock.ts";
import { baton, startProcess } from "../support/cli.ts";
import { FakeClock } from "../support/clock.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { freeAddress } from "../support/nginx.ts";
import { startServer } from "../support/server.ts";
import { firing, flowWith, openAlerted, resolved } from "./alerts.ts";
import { MINUTE } from "./rig.ts";

const DAY = 1440 * MINUTE;
const OTHER = { externalURL: "http://b" };

test.each([
  ["resolves and fires anew", [[firing("a")], [resolved("a", 0, 0.1)], [firing("a", 0.2), OTHER]], 2],
  ["fires anew, and its end was never sent", [[firing("a")], [firing("a", 0.2)], [firing("a", 9), OTHER]], 3],
  ["comes from a pair that differ on its start", [[firing("a")], [firing("a", 0.2), OTHER], [firing("a", -1)]], 1],
  ["comes late from one of a pair", [[firing("a")], [resolved("a", 0, 1)], [firing("a", 0.2), OTHER]], 1],
  ["ends before its start arrives", [[resolved("a", 0, 1)], [firing("a")]], 0],
  [
    "is followed by reports of its last time",
    [[firing("a", 5)], [resolved("a", 0, 1)], [firing("a")], [firing("a", 5)]],
    1,
  ],
])("an alert that %s", async (_what, notifications, runs) => {
  const rig = await openAlerted(flowWith());
  for (const [alert, more] of notifications) expect((await rig.notify([alert], more)).status).toBe(200);
  expect(await rig.hosts()).toHaveLength(runs);
});

test("repeats start nothing for as long as they come, also once the run is erased", async () => {
  const rig = await openAlerted(flowWith());
  const [run] = (await rig.notify([firing("a")])).body.runs;
  await rig.clock.rest();
  expect((await rig.request("POST", `/v1/runs/${run}/erase`, {})).status).toBeLessThan(300);
  const sweep = () => rig.needs.store.transaction(({ triggers }) => triggers.events.sweep(rig.clock.now()));
  const startedAfter = async (days) => {
    await rig.clock.pass(days * DAY);
    await sweep();
    return (await rig.notify([firing("a")])).body.runs.length;
  };
  expect([await startedAfter(8), await startedAfter(80), await startedAfter(80)]).toEqual([0, 0, 0]);
  expect(await startedAfter(91)).toBe(1);
});

describe("a held alert", () => {
  test("is not ended by the end of an earlier one, and gives way to a later one", async () => {
    const rig = await openAlerted(flowWith("hold: 5m"));
    await rig.notify([firing("a"), firing("b", -9)]);
    await rig.clock.pass(3 * MINUTE);
    await rig.notify([resolved("a", -9, -8), firing("b", 2)]);
    await rig.clock.pass(2 * MINUTE);
    expect(await rig.hosts()).toEqual(["a"]);
    await rig.clock.pass(3 * MINUTE);
    expect(await rig.hosts()).toEqual(["a", "b"]);
  });

  test("that seemed to resolve, as when Prometheus was cut off, fires if it goes on", async () => {
    const rig = await openAlerted(flowWith("hold: 5m"));
    for (const alert of [firing("a"), resolved("a", 0, 0), firing("a")]) await rig.notify([alert]);
    await rig.clock.pass(60 * MINUTE);
    await rig.notify([firing("a")]);
    expect(await rig.hosts()).toEqual([]);
    await rig.clock.pass(5 * MINUTE);
    expect(await rig.hosts()).toEqual(["a"]);
  });

  test("outlasts a restart and a new version, which may match it no more", async () => {
    const [db, clock] = [join(tempFolder(), "baton.db"), new SteppedClock()];
    const before = await openAlerted(flowWith("hold: 5m"), { db, clock });
    await before.notify([firing("a"), firing("b")]);
    await before.close();
    const rig = await openAlerted(flowWith("hold: 5m, match: { host: a }"), { db, clock });
    await rig.notify([resolved("b", 0, 0)]);
    await rig.clock.pass(5 * MINUTE);
    await expect.poll(rig.hosts).toEqual(["a"]);
    expect((await rig.get("/v1/triggers/f/page")).pendingCount).toBe(0);
  });

  test("waits once for the ends that could not be sent while the server was down", async () => {
    const [db, clock] = [join(tempFolder(), "baton.db"), new SteppedClock()];
    let rig = await openAlerted(flowWith("hold: 5m"), { db, clock });
    const restartAfter = async (ms) => {
      await rig.close();
      clock.advance(ms);
      rig = await openAlerted(undefined, { db, clock });
    };
    await rig.notify([firing("a"), firing("b"), firing("c")]);
    await restartAfter(10 * MINUTE);
    await clock.pass(MINUTE);
    expect(await rig.hosts()).toEqual([]);
    await rig.notify([resolved("b", 0, 4), resolved("c", 0, 6)]);
    await expect.poll(rig.hosts).toEqual(["c"]);
    await restartAfter(0);
    await clock.pass(MINUTE / 2);
    await expect.poll(rig.hosts).toEqual(["a", "c"]);
  });

  test("has passed `if`, and is then debounced", async () => {
    const rig = await openAlerted(flowWith("hold: 5m", "if: trigger.alert.labels.host !== 'c', debounce: 1m"));
    await rig.notify([firing("a")]);
    await rig.clock.pass(1000);
    await rig.notify([firing("b"), firing("c")]);
    await rig.clock.pass(5 * MINUTE);
    expect(await rig.hosts()).toEqual([]);
    await rig.clock.pass(MINUTE);
    expect(await rig.hosts()).toEqual(["b"]);
  });

  test("goes to a run as a signal", async () => {
    const rig = await openAlerted(`key: a
triggers:
  manual: { manual: {} }
  page: { alert: { secret: am, hold: 1m }, signal: { name: down, key: "\${{ trigger.alert.labels.host }}" } }
tasks: { wait: { signal: down } }
outputs: { fired: "\${{ tasks.wait.output }}" }`);
    await rig.request("POST", "/v1/runs", { flow: "f" });
    await rig.notify([firing("a")]);
    await rig.clock.pass(MINUTE);
    expect(await rig.hosts()).toEqual(["a"]);
  });
});

test("a disabled trigger skips what it holds, and fires for what is still sent once it is enabled", async () => {
  const rig = await openAlerted(flowWith("hold: 1m"));
  await rig.notify([firing("a")]);
  await rig.request("POST", "/v1/triggers/f/page/disable");
  expect((await rig.notify([firing("b")])).status).toBe(409);
  await rig.clock.pass(MINUTE);
  await rig.request("POST", "/v1/triggers/f/page/enable");
  await rig.notify([firing("a"), firing("b")]);
  await rig.clock.pass(MINUTE);
  expect(await rig.hosts()).toEqual(["b"]);
  expect((await rig.record("f/page")).filter(({ canFireAgain }) => canFireAgain)).toMatchObject([
    { subject: "Down host=a" },
  ]);
});

test("an alert that can start no run blocks no other, and is kept once to be fired again", async () => {
  const rig = await openAlerted(
    `inputs: { n: { type: string } }\n${flowWith("", 'input: { n: "${{ trigger.alert.labels.n }}" }')}`,
  );
  const group = [firing("a"), firing("b", 0, { n: "1" })];
  expect([(await rig.notify(group)).status, (await rig.notify(group)).status]).toEqual([200, 200]);
  const record = await rig.record("f/page");
  expect(record).toMatchObject([{ outcome: "failed", canFireAgain: true }, { outcome: "started" }]);
  await rig.apply("f", flowWith());
  await rig.request("POST", "/v1/triggers/f/page/fire", { entry: record[0].entry });
  expect(await rig.hosts()).toEqual(["a", "b"]);
});

test("an alert whose flow's key is in use is kept", async () => {
  const rig = await openAlerted(
    "key: one\ntriggers: { page: { alert: { secret: am } } }\ntasks: { a: { worker: nobody } }",
  );
  await rig.notify([firing("a"), firing("b")]);
  expect(await rig.record("f/page")).toMatchObject([
    { outcome: "started" },
    { outcome: "skipped", canFireAgain: true },
  ]);
});

test("what is no notification is kept once, and what one leaves out is in the record", async () => {
  const rig = await openAlerted(flowWith());
  const answers = [
    await rig.post("{"),
    await rig.post("{"),
    await rig.post({ status: "firing" }),
    await rig.notify([firing("a")], { truncatedAlerts: 7 }),
  ];
  expect(answers.map(({ status }) => status)).toEqual([400, 400, 400, 200]);
  const record = await rig.record("f/page");
  expect(record).toMatchObject([
    { outcome: "failed", reason: expect.stringContaining("not JSON"), canFireAgain: true },
    { outcome: "skipped", reason: "It is a repeat" },
    { outcome: "failed", reason: expect.stringContaining("alerts: "), canFireAgain: true },
    { outcome: "started" },
    { outcome: "failed", reason: expect.stringContaining("left 7 of"), canFireAgain: false },
  ]);
  expect((await rig.request("GET", `/v1/triggers/f/page/missed/${record[0].entry}/bytes`)).text).toBe("{");
});

test("a malformed alert is kept once, and blocks no other", async () => {
  const rig = await openAlerted(flowWith());
  const group = [{ ...firing("a"), startsAt: "soon" }, null, firing("b")];
  const [first, again] = [await rig.notify(group), await rig.notify(group)];
  expect([first.status, again.status, await rig.hosts()]).toEqual([200, 200, ["b"]]);
  expect(first.body.errors).toEqual([expect.stringContaining("startsAt"), expect.stringContaining("null")]);
  expect((await rig.request("POST", "/v1/triggers/f/page/fire-all", {})).body).toMatchObject({ fired: 0, missed: 2 });
});

test("nothing is stored of alerts that do not match", async () => {
  const rig = await openAlerted(flowWith("match: { host: a }"));
  await rig.notify([firing("a"), firing("b"), resolved("c", 0, 0)]);
  const { triggers } = rig.needs.store;
  const [{ id }] = await triggers.list({ kind: "alert" });
  expect(await triggers.events.total(id, ["known"])).toMatchObject({ count: 1 });
});

test("a group too large to hold is answered with 503, and goes on where it stopped", async () => {
  const rig = await openAlerted(
    `triggers: { page: { alert: { secret: am, hold: 1m } } }\ntasks: { a: { set: { a: 1 } } }`,
  );
  const large = (host) => ({ ...firing(host), annotations: { text: "x".repeat(9 * 2 ** 20) } });
  for (const host of "abcdefg") await rig.notify([large(host)]);
  const group = [firing("small"), large("h")];
  expect((await rig.notify(group)).status).toBe(503);
  expect((await rig.notify([...group, resolved("a", 0, 0)])).status).toBe(200);
  expect((await rig.get("/v1/triggers/f/page")).pendingCount).toBe(8);
});

test("a group of 500 alerts starts 500 runs", async () => {
  const rig = await openAlerted(flowWith("hold: 1m"));
  const hosts = Array.from({ length: 500 }, (_, n) => `h${n}`).sort();
  await rig.notify(hosts.map((host) => firing(host)));
  await rig.clock.pass(MINUTE);
  await expect.poll(rig.hosts).toEqual(hosts);
});

test("a test case gives an alert, which must match", async () => {
  const fired = (host) => `fired: { alert: { labels: { host: ${host} } } }`;
  const cwd = tempFolder({
    "f.yaml": flowWith("match: { host: a }, hold: 5m"),
    "f.test.yaml": `cases:
  - { name: matches, ${fired("a")}, expect: { status: succeeded } }
  - { name: does not, ${fired("b")}, expect: { status: skipped } }`,
  });
  expect(await baton(["test", "f.test.yaml"], { cwd })).toMatchObject({
    stderr: "",
    code: 0,
    stdout: expect.stringContaining("2 passed"),
  });
});

test("a test in TypeScript gives an alert, which is held", async () => {
  const flow = flowWith("match: { host: [a, b] }, hold: 5m");
  const baton = await openTest();
  onTestFinished(() => baton.close());
  await baton.load({ name: "f", text: flow });
  const fire = async (host, status = "firing") =>
    (await baton.fire("f", "page", { alert: { status, labels: { host } } })).outcome;
  expect([await fire("a"), await fire("b"), await fire("c"), await fire("b", "resolved")]).toEqual([
    "kept",
    "kept",
    "skipped",
    "skipped",
  ]);
});

describeDatabases(["PostgreSQL", "MySQL"], (name) => {
  test("two servers that both hear of each alert hold it once", async () => {
    const options = { db: await newDatabase(name), clock: new FakeClock() };
    const pair = [await openAlerted(flowWith("hold: 1m"), options), await openAlerted(undefined, options)];
    const group = [..."abcdef"].map((host) => firing(host));
    const answers = await Promise.all(pair.map((server) => server.notify(group)));
    await pair[1].notify([resolved("c", 0, 0)]);
    const pending = async () => {
      options.clock.advance(MINUTE / 4);
      return (await pair[0].get("/v1/triggers/f/page")).pendingCount;
    };
    await expect.poll(pending).toBe(0);
    await expect.poll(pair[0].hosts).toEqual([..."abdef"]);
    expect(answers.map(({ status }) => status)).toEqual([200, 200]);
  });
});

const LACKS_ALERTMANAGER = spawnSync("prometheus-alertmanager", ["--version"]).status !== 0 && !process.env.CI;

async function startAlertmanager(config: string) {
  const [address, cwd] = [await freeAddress(), tempFolder({ "alertmanager.yml": config, token: "sesame\n" })];
  const flags = ["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="];
  startProcess("prometheus-alertmanager", [...flags, `--web.listen-address=${address}`], { cwd });
  await vi.waitFor(async () => expect((await fetch(`http://${address}/-/ready`)).ok).toBe(true), { timeout: 20_000 });
  return async (alerts: object[]) => {
    const sent = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(alerts) };
    expect((await fetch(`http://${address}/api/v2/alerts`, sent)).status).toBe(200);
  };
}

test.skipIf(LACKS_ALERTMANAGER)("two Alertmanagers with the manual's configuration, and a crash", async () => {
  const manual = readFileSync(new URL("../../docs/triggers.md", import.meta.url), "utf8");
  const block = (name: string) => manual.split(`# ${name}\n`)[1].split("```")[0];
  const server = await startServer({
    files: { "flows/disk.yaml": block("disk.yaml").replace("hold: 5m", "hold: 6s") },
    args: ["--flows", "flows"],
    env: { BATON_SECRET_ALERTMANAGER: "sesame" },
  });
  const config = block("alertmanager.yml")
    .replace("https://baton.example", server.url)
    .replace("/etc/alertmanager/baton-token", "token")
    .replace(/(group_wait|group_interval|repeat_interval): \w+/g, "$1: 200ms");
  const basic = config.replace(/authorization: .*/, "basic_auth: { username: am, password: sesame }");
  const pair = await Promise.all([config, basic].map(startAlertmanager));
  // Each gives an alert its own start.
  const raise = (...alerts: object[]) => Promise.all(pair.map((post) => post(alerts)));
  const full = (instance: string, severity = "critical") => ({
    labels: { alertname: "DiskFull", severity, instance },
    annotations: { summary: "No room" },
  });
  const over = (instance: string) => ({ ...full(instance), endsAt: new Date().toISOString() });
  const trigger = async () => (await server.request("GET", "/v1/triggers/disk/full")).body;
  const told = async () =>
    (await trigger()).record.map(({ outcome, subject }) => `${outcome} ${/instance=(\w+)/.exec(subject)?.[1]}`).sort();

  await raise(full("a"), full("b"), full("c", "info"));
  await expect.poll(told).toEqual(["kept a", "kept b"]);
  await raise(over("b"));
  await expect.poll(told).toEqual(["kept a", "skipped b"]);
  await server.restart({ keepPort: true });
  await raise(full("b"));
  await expect.poll(told).toEqual(["skipped b", "started a", "started b"]);
  const ended = async () => (await server.request("GET", "/v1/runs?flow=disk")).body.map(({ status }) => status);
  await expect.poll(ended).toEqual(["succeeded", "succeeded"]);
});
