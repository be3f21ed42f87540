import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadSandbox } from "../../src/expressions/sandbox.ts";
import { checkFlow } from "../../src/flow/compile/checked.ts";
import { fireEvent } from "../../src/triggers/events/arrival.ts";
import { FakeClock } from "../support/clock.ts";
import { describeDatabases, newDatabase } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { join } from "./cluster.ts";
import { HOOK, openHooked, SHOWING } from "./hooked.ts";

const KEYS = ["1", "2", "3", "4"];
const INPUT = "inputs: { n: { default: 0 } }";
const FLOWS = {
  a: `${INPUT}\ntasks: { a: { set: { a: 1 } } }`,
  b: `${INPUT}\ntasks: { a: { set: { a: 1 } } }`,
  both: `triggers: { t: { workflow: { after: [a, b], match: trigger.run.input.n } } }\n${SHOWING}`,
  calm: `triggers: { t: { ${HOOK}, debounce: { wait: 5s, key: "\${{ trigger.body }}" } } }\n${SHOWING}`,
  paid: `${INPUT}
key: \${{ inputs.n }}
triggers: { manual: { manual: {} }, t: { ${HOOK}, signal: { name: paid, key: "\${{ trigger.body }}" } } }
tasks: { wait: { signal: paid } }`,
};

describeDatabases(["PostgreSQL", "MySQL", "MariaDB"], (name) => {
  test("two servers match, debounce and signal each event once", { timeout: 120_000 }, async () => {
    await loadSandbox(DEFAULT_LIMITS);
    const [url, clock] = [await newDatabase(name), new FakeClock()];
    const servers = [await join(url, clock), await join(url, clock)];
    const [one, two] = servers;
    await one.flows.save(
      Object.entries(FLOWS).map(([flow, source]) => checkFlow({ source, file: `${flow}.yaml` }, DEFAULT_LIMITS)),
    );
    const rowOf = async (owner) => (await one.store.triggers.list({ owner }))[0];
    const [both, calm, paid] = await Promise.all(["both", "calm", "paid"].map(rowOf));
    const start = async ({ flows, scheduler }, flow, n) =>
      scheduler.needs.runs.start(await flows.launchLatest(flow, { input: { n } }), "test", () => {});
    const send = ({ scheduler }, row, id, body) => fireEvent(scheduler.needs, row, { id, facts: { body } });
    await Promise.all(
      KEYS.flatMap((n) => [
        ...[start(one, "a", n), start(two, "b", n), start(one, "paid", n)],
        ...servers.flatMap((server, at) => [send(server, calm, `${n} ${at}`, n), send(server, paid, n, n)]),
      ]),
    );
    const keysWith = async ({ id }, wanted) =>
      (await two.store.triggers.firings([id], 100))
        .flatMap(({ outcome, key }) => (outcome === wanted ? key : []))
        .sort();
    const fired = () => {
      clock.advance(200);
      return Promise.all([keysWith(both, "started"), keysWith(calm, "started"), keysWith(paid, "signaled")]);
    };
    await expect.poll(fired, { interval: 25, timeout: 100_000 }).toEqual([KEYS, KEYS, KEYS]);
    for (const flow of ["both", "calm", "paid"])
      expect((await one.store.listRuns({ flow, limit: 100 })).map(({ status }) => status)).toEqual(
        KEYS.map(() => "succeeded"),
      );

    const { events } = one.store.triggers;
    expect(await events.total(both.id, ["matching", "matched"])).toEqual({ count: 8, bytes: expect.any(Number) });
    await one.store.transaction(({ triggers }) => triggers.events.erase(["none"]));
    const sweep = async () => {
      await one.store.transaction(({ triggers }) => triggers.events.sweep(clock.now() + 91 * 86_400_000));
      return (await events.first(both.id, ["matched", "seen"], 100)).length;
    };
    expect([await sweep(), await events.last(paid.id, "missed", 1), await events.countWaiting(both.id)]).toEqual([
      8,
      [],
      0,
    ]);
    const [kept] = await events.first(both.id, ["matched"], 1);
    const put = [{ ...kept, body: "", runs: ["a deleted run"] }];
    await one.store.transaction(({ triggers }) => triggers.events.write(both.id, { put, drop: [] }));
    expect(await sweep()).toBe(7);
  });
});

test("a trigger that is full refuses an event, and takes it once there is room", { timeout: 60_000 }, async () => {
  const rig = await openHooked();
  const signal = 'signal: { name: s, key: "${{ trigger.body.k }}", keep: 1m }';
  await rig.apply("f", `key: k\ntriggers: { manual: { manual: {} }, hook: { ${HOOK}, ${signal} } }\n${SHOWING}`);
  const post = (k) => rig.post({ k, text: "x".repeat(7 * 2 ** 20) }, k);
  for (let k = 1; k <= 9; k++) expect((await post(String(k))).status).toBe(202);
  expect(await post("10")).toMatchObject({ status: 429, message: expect.stringContaining("64 MiB") });
  await rig.minutes(1);
  expect((await post("10")).status).toBe(202);
  expect((await rig.record("f/hook")).filter(({ canFireAgain }) => canFireAgain)).toHaveLength(8);
});

test("kept events stay in their namespace, keep secrets masked and sealed, and go with the namespace", async () => {
  const db = `${tempFolder()}/baton.db`;
  const rig = await openHooked({ db });
  await rig.request("POST", "/v1/namespaces", { name: "red" });
  const headers = { authorization: `Bearer ${rig.key}`, "baton-namespace": "red" };
  const red = (method, path, body?) => rig.request(method, path, body, headers).finally(() => rig.clock.rest());
  const login = 'tasks: { get: { signal: go, secret: true } }\noutputs: { token: "${{ tasks.get.output }}" }';
  const trigger = "{ workflow: { after: [a, b], match: trigger.run.output.token }, debounce: 1s }";
  const length =
    'tasks: { a: { set: { a: 1 } } }\noutputs: { runs: "${{ trigger.runs }}", n: "${{ trigger.match.length }}" }';
  for (const [name, source] of Object.entries({ a: login, b: login, f: `triggers: { t: ${trigger} }\n${length}` })) {
    await rig.apply(name, source);
    await red("POST", "/v1/flows", { file: `${name}.yaml`, source });
  }
  const secret = "tok-4711-abcdef";
  const succeed = async (request, flow) => {
    const { id } = (await request("POST", "/v1/runs", { flow })).body;
    await request("POST", `/v1/runs/${id}/signal`, { name: "go", data: secret });
    await rig.clock.pass(1000);
  };
  await succeed(red, "a");
  await succeed(rig.request, "b");
  const { pending } = (await red("GET", "/v1/triggers/f/t")).body;
  expect([pending, await rig.runs("f")]).toMatchObject([[{ key: "***", missing: ["b"] }], []]);
  await succeed(red, "b");
  const [{ id }] = (await red("GET", "/v1/runs?flow=f")).body;
  const views = await Promise.all(
    [`/v1/runs/${id}`, `/v1/runs/${id}/why`, "/v1/triggers/f/t"].map((path) => red("GET", path)),
  );
  expect(views[0].body.output).toMatchObject({ n: secret.length, runs: { a: { output: { token: "***" } } } });
  const stored = [db, `${db}-wal`].map((file) => readFileSync(file, "latin1"));
  expect([...views.map(({ text }) => text), ...stored].join()).not.toContain(secret);

  const { store } = rig.needs.in("red");
  const [row] = await store.triggers.list({ owner: "f" });
  const count = async () => (await store.triggers.events.total(row.id, ["matched"])).count;
  expect(await count()).toBe(2);
  for (const flow of ["a", "b", "f"]) await red("DELETE", `/v1/flows/${flow}`);
  const deleted = await rig.request("DELETE", "/v1/namespaces/red");
  expect(deleted.status, deleted.text).toBeLessThan(300);
  await expect.poll(() => rig.clock.pass(1000).then(count)).toBe(0);
});
