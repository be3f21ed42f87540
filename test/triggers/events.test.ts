import { createHmac } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { problemsOf } from "../flow/problems.ts";
import { tempFolder, writeFiles } from "../support/folder.ts";
import { INSTANT, openRig } from "./rig.ts";

const SHOWING = 'tasks: { a: { set: { a: 1 } } }\noutputs: { fired: "${{ trigger }}" }';

describe("a webhook", () => {
  const sign = (body, secret = "sesame") => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;

  async function hooked(secret = "sesame") {
    vi.stubEnv("BATON_SECRET_HUB", secret);
    onTestFinished(() => void vi.unstubAllEnvs());
    const rig = await openRig();
    const trigger = '{ webhook: { secret: hub }, input: { ref: "${{ trigger.body.ref }}" } }';
    await rig.apply("f", `inputs: { ref: { type: string } }\ntriggers: { push: ${trigger} }\n${SHOWING}`);
    const post = (payload, headers = {}) =>
      rig.app.inject({
        method: "POST",
        url: "/v1/hooks/f/push",
        payload,
        headers: { "content-type": "application/json", "x-hub-signature-256": sign(payload), ...headers },
      });
    return { rig, post };
  }

  test("starts one run for a delivery, which sees no credentials", async () => {
    const { rig, post } = await hooked();
    // The last byte of the text is not UTF-8, so only the raw bytes have this signature.
    const body = Buffer.from('{"ref": "main", "note": "caf\xe9"}', "latin1");
    const type = "application/json; charset=ISO-8859-1";
    const headers = {
      "content-type": type,
      "x-github-delivery": "d1",
      "x-github-event": "push",
      authorization: "a",
      cookie: "c",
    };
    const answers = await Promise.all([post(body, headers), post(body, headers)]);
    expect(answers.map(({ statusCode }) => statusCode).sort()).toEqual([200, 201]);
    const [run, ...others] = await rig.runs("f");
    expect([run.input, others, answers.map((answer) => answer.json().run)]).toEqual([
      { ref: "main" },
      [],
      [run.id, run.id],
    ]);
    expect(run.output.fired.headers["x-github-event"]).toBe("push");
    expect(JSON.stringify(run)).not.toMatch(/authorization|cookie|signature|sesame/);
  });

  test("refuses with the cause, and starts nothing", async () => {
    const { rig, post } = await hooked();
    const refusal = async (...given) => {
      const { status, message } = (await post(...given)).json();
      return `${status} ${message}`;
    };
    const good = '{"ref":"x"}';
    expect(await refusal(good, { "x-hub-signature-256": "" })).toMatch(/^401 .*not signed/);
    expect(await refusal(good, { "x-hub-signature-256": sign(good, "other") })).toMatch(/^401 .*signature is wrong/);
    expect(await refusal("{")).toMatch(/^400 .*not JSON/);
    expect(await refusal("{}")).toMatch(/^400 f.yaml:2:.*trigger.body.ref }} is undefined/);
    await rig.request("POST", "/v1/triggers/f/push/disable");
    expect(await refusal(good)).toMatch(/^409 .*disabled/);
    expect(await rig.runs("f")).toEqual([]);
    expect((await rig.record("f/push")).map(({ outcome }) => outcome)).toEqual(["failed", "failed", "skipped"]);
  });

  test("takes no signature made with an empty secret", async () => {
    const { post } = await hooked("");
    expect((await post("{}", { "x-hub-signature-256": sign("{}", "") })).json()).toEqual({
      status: 503,
      message: expect.stringContaining("lacks the secret"),
    });
  });
});

describe("after", () => {
  const start = async (rig, flow, trigger?) => {
    const { body } = await rig.request("POST", "/v1/runs", { flow, trigger });
    await rig.clock.rest();
    return body;
  };

  test("fires on the endings that it names, and sees the earlier run", async () => {
    const rig = await openRig();
    await rig.apply("first", "tasks: { a: { fail: Broken } }");
    await rig.apply("glad", `triggers: { t: { workflow: { after: first } } }\n${SHOWING}`);
    await rig.apply("sad", `triggers: { t: { workflow: { after: first, on: [failed, canceled] } } }\n${SHOWING}`);
    const { id } = await start(rig, "first");
    expect(await rig.runs("glad")).toEqual([]);
    expect((await rig.runs("sad")).map(({ output }) => output.fired.run)).toEqual([
      { id, flow: "first", status: "failed", error: "Broken", output: {} },
    ]);
  });

  test("a cycle goes round once", async () => {
    const rig = await openRig();
    await rig.apply("a", `triggers: { t: { workflow: { after: b } } }\n${INSTANT}`);
    await rig.apply("b", `triggers: { t: { workflow: { after: a } } }\n${INSTANT}`);
    await start(rig, "a", "t");
    expect((await rig.record("b/t")).at(-1).reason).toBe("It would go round in a cycle: b.t -> a.t -> b.t");
    expect([(await rig.runs("a")).length, (await rig.runs("b")).length]).toEqual([2, 1]);
  });

  test("a flow that nobody follows sends no notice", async () => {
    const rig = await openRig();
    await rig.apply("a", INSTANT);
    const flows = rig.needs.definitions.dialect("flow");
    const launch = await flows.launchSaved(await flows.find("a"), {}, "manual");
    const sent = () => rig.runtime.start(launch, "test", ({ messages }) => messages.length);
    expect(await sent()).toBe(0);
    await rig.apply("b", `triggers: { t: { workflow: { after: a } } }\n${INSTANT}`);
    expect(await sent()).toBe(1);
    await rig.clock.rest();
  });
});

test("a file fires once for each version, when it has stopped changing, across restarts", async () => {
  const [odd, late] = ["a b'; $(x) [1]\\n.csv", "late.csv"];
  const folder = tempFolder({ [`in/${odd}`]: "1", "in/other.txt": "", "in/.partial.csv": "" });
  const db = join(folder, "baton.db");
  let rig = await openRig({ db });
  const fired = async () =>
    (await rig.runs("f")).map(({ output: { fired } }) => `${fired.file.name} ${fired.file.size}`);
  const until = (expected) =>
    expect.poll(() => rig.clock.pass(1000).then(fired), { interval: 5, timeout: 20_000 }).toEqual(expected);
  await rig.apply("f", `triggers: { t: { file: { path: "${folder}/in/*.csv", stable: 30s } } }\n${SHOWING}`);
  for (let second = 0; second < 40; second++) {
    appendFileSync(join(folder, "in", odd), "1");
    await rig.clock.pass(1000);
    expect(await fired()).toEqual([]);
  }
  await until([`${odd} 41`]);

  await rig.close();
  writeFiles(folder, { [`in/${late}`]: "" });
  rig = await openRig({ db, clock: rig.clock });
  await until([`${odd} 41`, `${late} 0`]);
  writeFiles(folder, { [`in/${late}`]: "again" });
  await until([`${odd} 41`, `${late} 0`, `${late} 5`]);
});

test.each([
  ["{ webhook: {} }", 'needs "secret"'],
  ['{ webhook: { secret: "hunter 2!" } }', "never the secret itself"],
  ["{ file: inbox/*.csv }", "must begin with /"],
  ["{ workflow: { on: failed } }", '"on" needs "after"'],
  ['{ file: /in/*, input: { a: "${{ inputs.a }}" } }', 'not "inputs"'],
])("%s is refused", (trigger, cause) => {
  const problems = problemsOf(`inputs: { a: { default: 1 } }\ntriggers: { t: ${trigger} }\n${INSTANT}`);
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining(cause)]);
});

test("a trigger that follows a flow which the server lacks says so", async () => {
  const { apply, get } = await openRig();
  await apply("page", `triggers: { broke: { workflow: { after: report } } }\n${INSTANT}`);
  expect((await get("/v1/triggers/page/broke")).problem).toBe('There is no flow "report"');
  await apply("report", INSTANT);
  expect((await get("/v1/triggers/page/broke")).problem).toBeNull();
});
