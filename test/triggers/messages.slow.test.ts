import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { tempFolder } from "../support/folder.ts";
import { ECHO, MESSAGE, openBrokered } from "./brokered.ts";
import { ENDLESS } from "./rig.ts";

const DAY = 86_400_000;
const NUMBERED = 'input: { n: "${{ trigger.message.body.n }}" }';
const numbered = (more = "", name = "t", source = MESSAGE) =>
  `inputs: { n: { type: integer } }\ntriggers: { ${name}: { ${source}, ${NUMBERED}, ${more} } }\n${ENDLESS}`;
const numbers = async (rig) => (await rig.wholeRuns()).map(({ input }) => input.n);
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

describe("a message that comes again", () => {
  test("does nothing for seven days, whatever came of it, through an erasure, a redeploy and a rename", async () => {
    const rig = await openBrokered();
    await rig.apply("f", numbered('if: "trigger.message.body.n !== 0"'));
    const sendAll = () => {
      for (const n of [1, 0, "wrong"]) rig.broker.send({ n }, { id: `id ${n}` });
      return rig.drained();
    };
    await sendAll();
    expect((await rig.outcomes()).sort()).toEqual(["failed", "skipped", "started"]);
    const [run] = await rig.runs("f");
    await rig.cancel(run);
    expect((await rig.request("POST", `/v1/runs/${run.id}/erase`, {})).status).toBeLessThan(300);
    await rig.apply("f", numbered("", "renamed"));
    rig.clock.advance(6.9 * DAY);
    await sendAll();
    expect(await rig.runs("f")).toEqual([]);
    const { record, missedCount } = await rig.get("/v1/triggers/f/renamed");
    expect([record.filter(({ reason }) => reason === "It is a repeat").length, missedCount]).toEqual([3, 1]);

    rig.clock.advance(0.2 * DAY);
    const ids = () => rig.needs.store.ask("SELECT name FROM limits WHERE name LIKE 'seen %'");
    await expect.poll(() => rig.clock.pass(60_000).then(ids)).toEqual([]);
  });

  test("starts one run, also within one commit", async () => {
    const rig = await openBrokered();
    await rig.apply("f", numbered());
    for (const n of [1, 1, 2, 1]) rig.broker.send({ n }, { id: `id ${n}`, key: "k" });
    await rig.drained();
    expect(await numbers(rig)).toEqual([1, 2]);
  });
});

test("a group is its trigger's own, stays through a rename, and does not pass to a new trigger with the old name", async () => {
  const rig = await openBrokered();
  const groups = () => new Set(rig.broker.subscriptions.map(({ group }) => group)).size;
  await rig.apply("f", numbered());
  await rig.apply("g", numbered());
  await rig.poll(groups).toBe(2);
  await rig.apply("f", numbered("", "u"));
  await rig.poll(() => rig.broker.subscriptions.length).toBe(3);
  expect(groups()).toBe(2);
  await rig.apply("f", `triggers: { u: { ${MESSAGE} }, t: { ${MESSAGE} } }\n${ECHO}`);
  await rig.poll(groups).toBe(3);
});

test("a consumer's bookmark is given to the next one, also after the trigger was disabled", async () => {
  const rig = await openBrokered();
  rig.broker.givesBookmarks = true;
  await rig.apply("f", numbered());
  rig.broker.send({ n: 1 });
  await rig.poll(async () => (await rig.needs.store.triggers.list({}))[0].position?.value).toEqual({ offset: 1 });
  await rig.request("POST", "/v1/triggers/f/t/disable", {});
  await rig.apply("f", numbered('if: "true"'));
  await rig.request("POST", "/v1/triggers/f/t/enable", {});
  await rig.poll(() => rig.broker.subscriptions.at(-1).bookmark).toEqual({ offset: 1 });
});

test("what a client could not decode is kept with its reason", async () => {
  const rig = await openBrokered();
  await rig.apply("f", numbered());
  rig.broker.send({ n: 1 }, { unreadable: "The batch cannot be read" });
  await rig.drained();
  expect(await rig.record("f/t")).toMatchObject([{ outcome: "failed", reason: "The batch cannot be read" }]);
});

describe("messages with one key", () => {
  test("start in order, and share commits", async () => {
    const rig = await openBrokered();
    let commits = 0;
    rig.needs.server.runs.observers.push({ committed: () => commits++ });
    for (const n of upTo(300)) rig.broker.send({ n }, { key: "k" });
    await rig.apply("f", numbered('if: "trigger.message.body.n % 3 > 0"'));
    await rig.drained();
    expect(await numbers(rig)).toEqual(upTo(300).filter((n) => n % 3 > 0));
    expect(commits).toBeLessThan(30);
  });

  test.each(["is slow", "fails"])("wait for an earlier one that %s", async (trouble) => {
    const rig = await openBrokered();
    const flows = rig.needs.definitions.dialect("flow");
    const fire = flows.fire.bind(flows);
    let isTroubled = true;
    vi.spyOn(flows, "fire").mockImplementation(async (row, occasion) => {
      if (occasion.facts.message.body.n === 1 && isTroubled) {
        isTroubled = false;
        // The message with another key does not wait.
        await expect.poll(() => numbers(rig)).toContain(9);
        if (trouble === "fails") throw new StoreUnavailable("The database is unavailable");
      }
      return fire(row, occasion);
    });
    for (const n of [0, 1, 2, 3, 9]) rig.broker.send({ n }, { key: n === 9 ? "other" : "k" });
    await rig.apply("f", numbered());
    await rig.drained();
    expect(await numbers(rig)).toEqual([0, 9, 1, 2, 3]);
    expect(rig.broker.subscriptions).toHaveLength(1);
  });

  test("reach a run as signals in order, whether they come before it or after", async () => {
    const rig = await openBrokered();
    await rig.apply(
      "f",
      `inputs: { order: }\nkey: "\${{ inputs.order }}"
triggers: { manual: { manual: {} }, t: { ${MESSAGE}, signal: { name: paid, key: "\${{ trigger.message.key }}" } } }
tasks: { a: { signal: paid }, b: { signal: paid }, c: { signal: paid } }
outputs: { got: "\${{ [tasks.a, tasks.b, tasks.c].map((task) => task.output.message.body) }}" }`,
    );
    await rig.request("POST", "/v1/runs", { flow: "f", input: { order: "early" } });
    for (const n of [1, 2, 3]) for (const key of ["early", "late"]) rig.broker.send(n, { key });
    await rig.drained();
    await rig.request("POST", "/v1/runs", { flow: "f", input: { order: "late" } });
    await rig
      .poll(async () => (await rig.wholeRuns()).map(({ output }) => output?.got))
      .toEqual([
        [1, 2, 3],
        [1, 2, 3],
      ]);
  });
});

describe("max_running", () => {
  const LIMITED = MESSAGE.replace(" }", ", max_running: 2 }");

  test("leaves the rest in the broker, through a restart, and counts nothing while it is full", async () => {
    const db = join(tempFolder(), "baton.db");
    const first = await openBrokered({ db });
    const { broker, clock } = first;
    for (const n of upTo(5)) broker.send({ n });
    await first.apply("f", numbered("", "t", LIMITED));
    await first.poll(() => broker.acknowledged).toBe(2);
    await first.close();

    const rig = await openBrokered({ db, clock }, broker);
    await rig.poll(() => broker.subscriptions.length).toBe(2);
    await clock.pass(1000);
    const counting = vi.spyOn(Object.getPrototypeOf(rig.needs.store.triggers), "goingRuns");
    for (let second = 0; second < 5; second++) await clock.pass(1000);
    expect([counting.mock.calls.length, broker.acknowledged]).toEqual([0, 2]);
    await rig.cancel((await rig.runs("f"))[0]);
    await rig.poll(() => broker.acknowledged).toBe(3);
    expect(counting).toHaveBeenCalled();
    counting.mockRestore();
    expect(await numbers(rig)).toEqual([0, 1, 2]);
  });

  test("holds back events whose pause is over", async () => {
    const rig = await openBrokered();
    for (const n of upTo(3)) rig.broker.send({ n }, { key: `k${n}` });
    await rig.apply("f", numbered('debounce: { wait: 1m, key: "${{ trigger.message.key }}" }', "t", LIMITED));
    await rig.drained();
    await rig.minutes(2);
    expect(await numbers(rig)).toEqual([0, 1]);
    await rig.cancel((await rig.runs("f"))[0]);
    await rig.poll(() => numbers(rig)).toEqual([0, 1, 2]);
  });
});

describe("a message that starts no run", () => {
  test("is kept with its reason and its bytes, blocks nothing, and is fired again once that is mended", async () => {
    const db = join(tempFolder(), "baton.db");
    const first = await openBrokered({ db, limits: { ...DEFAULT_LIMITS, payloadBytes: 2000 } });
    const { broker, clock } = first;
    await first.apply("f", numbered('if: "trigger.message.body.n !== 4 || trigger.message.body.a.b"'));
    const binary = Buffer.from([0xff, 0x00, 0xc3]);
    broker.send({ n: 1, padding: "x".repeat(3000) }, { key: "k" });
    broker.send(binary, { key: "k" });
    broker.send('{"n":', { key: "k", headers: { "content-type": "application/json" } });
    for (const n of [4, "five", 6]) broker.send({ n }, { key: "k" });
    await first.drained();
    expect(await numbers(first)).toEqual([6]);
    const missed = await first.get("/v1/triggers/f/t/missed");
    const by = Object.fromEntries(missed.map((each) => [each.subject, each]));
    expect(by).toMatchObject({
      m1: { outcome: "failed", reason: expect.stringContaining("payload-bytes"), canFireAgain: true },
      m2: { reason: "The message's body is not UTF-8 text", unreadBytes: 3 },
      m3: { reason: expect.stringContaining("is not JSON") },
      m4: { unreadBytes: null },
      m5: { reason: expect.stringContaining('"n"') },
    });
    expect((await first.get(`/v1/triggers/f/t/missed/${by.m5.entry}`)).fired.message.body).toEqual({ n: "five" });
    await first.close();

    clock.advance(400 * DAY);
    const rig = await openBrokered({ db, clock }, broker);
    await rig.minutes(2);
    while (await rig.needs.store.blobs.sweep());
    const fetched = await rig.app.inject({
      url: `/v1/triggers/f/t/missed/${by.m2.entry}/bytes`,
      headers: { authorization: `Bearer ${rig.key}` },
    });
    expect(fetched.rawPayload).toEqual(binary);
    await rig.apply("f", numbered('if: "trigger.message.body.n !== 4"').replace("{ type: integer }", "{ type: any }"));
    expect((await rig.request("POST", "/v1/triggers/f/t/fire-all", {})).body).toEqual({
      fired: 3,
      missed: 2,
      upTo: null,
    });
    expect((await numbers(rig)).sort()).toEqual([1, 6, "five"]);

    expect((await rig.request("POST", "/v1/triggers/f/t/discard", { all: true })).body.discarded).toBe(2);
    while (await rig.needs.store.blobs.sweep());
    expect(await rig.needs.store.ask("SELECT sha256 FROM blobs")).toEqual([]);
  });

  test("stays within reach behind a long record, past the trigger's room, and when its flow drops the trigger", async () => {
    const rig = await openBrokered();
    for (const n of upTo(10_050)) rig.broker.send({ n: `no ${n}` });
    await rig.apply("f", numbered());
    await rig.drained();
    expect(await rig.get("/v1/triggers/f/t/missed?after=1&limit=1")).toMatchObject([{ entry: 2, subject: "m2" }]);
    expect((await rig.request("GET", "/metrics")).text).toContain(
      'baton_trigger_missed_events{flow="f",trigger="t"} 10050',
    );
    await rig.apply("f", ECHO);
    rig.clock.advance(40 * DAY);
    await rig.minutes(1);
    expect(await rig.get("/v1/triggers")).toMatchObject([
      { missedCount: 10_050, problem: expect.stringContaining("Add it") },
    ]);
    await rig.apply("f", `triggers: { t: { ${MESSAGE} } }\n${ECHO}`);
    expect((await rig.request("POST", "/v1/triggers/f/t/fire", { entry: 1 })).body.outcome).toBe("started");
  });

  test("is kept if its flow's key is in use, also once the run that had the key is erased", async () => {
    const rig = await openBrokered();
    await rig.apply("f", `key: same\n${numbered()}`);
    for (const n of [1, 2]) rig.broker.send({ n });
    await rig.drained();
    const [run] = await rig.runs("f");
    await rig.cancel(run);
    await rig.request("POST", `/v1/runs/${run.id}/erase`, {});
    await rig.request("POST", "/v1/triggers/f/t/fire-all", {});
    expect(await numbers(rig)).toEqual([2]);
  });
});

test("a disabled trigger leaves messages in the broker", async () => {
  const rig = await openBrokered();
  await rig.apply("f", numbered());
  await rig.poll(() => rig.broker.subscriptions.length).toBe(1);
  await rig.request("POST", "/v1/triggers/f/t/disable");
  rig.broker.send({ n: 1 });
  await rig.minutes(1);
  expect([rig.broker.acknowledged, await rig.outcomes()]).toEqual([0, []]);
  await rig.request("POST", "/v1/triggers/f/t/enable");
  await rig.poll(() => numbers(rig)).toEqual([1]);
});

test("a missing secret or a broker that refuses is shown until it is connected, and a new secret reconnects", async () => {
  const rig = await openBrokered();
  const source = numbered("", "t", 'message: { url: "amqp://me:${{ secrets.word }}@broker.test", topic: orders }');
  const { notes } = (await rig.request("POST", "/v1/flows", { file: "f.yaml", source })).body;
  expect(notes).toEqual([expect.stringContaining("BATON_SECRET_WORD")]);
  const shown = async () => [
    (await rig.get("/v1/triggers/f/t")).problem,
    /^baton_trigger_problem\S+ (\d)/m.exec((await rig.request("GET", "/metrics")).text)[1],
  ];
  await rig.poll(shown).toEqual([expect.stringContaining("no such secret"), "1"]);
  rig.broker.refusal = "open-sesame is wrong";
  await rig.request("PUT", "/v1/secrets/word", { value: "open-sesame" });
  await rig.poll(shown).toEqual(["*** is wrong", "1"]);
  rig.broker.refusal = undefined;
  await rig.poll(shown).toEqual([null, "0"]);
  await rig.request("PUT", "/v1/secrets/word", { value: "another" });
  await rig.poll(() => rig.broker.subscriptions.at(-1).url).toBe("amqp://me:another@broker.test");
  expect(rig.errors.splice(0)).toHaveLength(2);
});

describe("firing again", () => {
  async function withFailed(count, source = MESSAGE) {
    const rig = await openBrokered();
    const wanting = (type) => numbered("", "t", source).replace("integer", type);
    await rig.apply("f", wanting("boolean"));
    for (const n of upTo(count)) rig.broker.send({ n });
    await rig.drained();
    await rig.apply("f", wanting("integer"));
    return rig;
  }

  test("all keeps to max_running", async () => {
    const rig = await withFailed(3, MESSAGE.replace(" }", ", max_running: 2 }"));
    let answer: unknown;
    const fireAll = () => rig.request("POST", "/v1/triggers/f/t/fire-all", {}).then(({ body }) => (answer = body));
    void fireAll();
    await rig.poll(() => answer).toEqual({ fired: 2, missed: 0, upTo: 3 });
    await rig.cancel((await rig.runs("f"))[0]);
    expect(await fireAll()).toEqual({ fired: 1, missed: 0, upTo: null });
    expect(await numbers(rig)).toEqual([0, 1, 2]);
  });

  test("gets through although other messages keep coming", async () => {
    const rig = await withFailed(1);
    const flows = rig.needs.definitions.dialect("flow");
    const fire = flows.fire.bind(flows);
    let tries = 0;
    vi.spyOn(flows, "fire").mockImplementation(async (row, occasion) => {
      if (occasion.subject === "m1" && ++tries < 4) {
        rig.broker.send({ n: tries });
        await rig.drained();
      }
      return fire(row, occasion);
    });
    await rig.request("POST", "/v1/triggers/f/t/fire", { entry: 1 });
    expect(await numbers(rig)).toEqual([1, 0]);
  });

  test("waits for a removed trigger to come back, which is shown everywhere until its messages are discarded", async () => {
    const rig = await withFailed(2);
    await rig.apply("f", ECHO);
    const shown = [{ trigger: "t", missedCount: 2 }];
    expect([await rig.get("/v1/triggers/f/t")]).toMatchObject(shown);
    expect(await rig.get("/v1/definitions/f/triggers")).toMatchObject(shown);
    expect((await rig.request("GET", "/metrics")).text).toContain('missed_events{flow="f",trigger="t"} 2');
    expect((await rig.request("POST", "/v1/triggers/f/t/fire-all", {})).body.message).toContain("Add it again");
    await rig.request("POST", "/v1/triggers/f/t/discard", { all: true });
    expect([await rig.get("/v1/triggers"), await rig.get("/v1/definitions/f/triggers")]).toEqual([[], []]);
  });
});
