// Each request is signed, or has its signature confirmed, by its sender's own library.
import { createHmac } from "node:crypto";
import { sign as signAsGithub } from "@octokit/webhooks-methods";
import { isValidSlackRequest } from "@slack/bolt";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { SHOWING } from "../triggers/hooked.ts";
import { openRig } from "../triggers/rig.ts";

const SECRET = `whsec_${btoa("a key that is only for tests")}`;
const OTHER = `whsec_${btoa("another key, only for tests")}`;
const FORM = { "content-type": "application/x-www-form-urlencoded" };
/** The rig's clock, in seconds. */
const NOW = Date.UTC(2030, 0, 1) / 1000;

const SIGNERS = {
  github: async (body, secret) => ({ "x-hub-signature-256": await signAsGithub(secret, body) }),
  gitlab: (_body, secret) => ({ "x-gitlab-token": secret }),
  bearer: (_body, secret) => ({ authorization: `Bearer ${secret}` }),
  stripe: (payload, secret, timestamp) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp }),
  }),
  standard: (body, secret, time) => ({
    "webhook-id": "msg_1",
    "webhook-timestamp": String(time),
    "webhook-signature": new Webhook(secret).sign("msg_1", new Date(time * 1000), body),
  }),
  slack(body, signingSecret, time) {
    const signature = `v0=${createHmac("sha256", signingSecret).update(`v0:${time}:${body}`).digest("hex")}`;
    const headers = { "x-slack-signature": signature, "x-slack-request-timestamp": time };
    expect(isValidSlackRequest({ signingSecret, body, headers, nowMilliseconds: time * 1000 })).toBe(true);
    return headers;
  },
};

async function open(scheme, stored = SECRET) {
  vi.stubEnv("BATON_SECRET_HUB", stored);
  onTestFinished(() => void vi.unstubAllEnvs());
  const rig = await openRig();
  await rig.apply("f", `triggers: { hook: { webhook: { secret: hub, scheme: ${scheme} } } }\n${SHOWING}`);
  const send = (payload, headers) =>
    rig.app.inject({
      method: "POST",
      url: "/v1/hooks/f/hook",
      payload,
      headers: { "content-type": "application/json", ...headers },
    });
  return {
    ...rig,
    send,
    post: async (body, { secret = SECRET, time = NOW, headers = {} } = {}) =>
      send(body, { ...(await SIGNERS[scheme](body, secret, time)), ...headers }),
    fired: async () => (await rig.runs("f")).map(({ output }) => output.fired),
  };
}

test.each([
  ["github", {}, { "x-github-delivery": "d1" }, "d1"],
  ["gitlab", {}, { "idempotency-key": "k1", "x-gitlab-event-uuid": "u1" }, "k1"],
  ["gitlab", {}, { "x-gitlab-event-uuid": "u1", "x-gitlab-webhook-uuid": "w1" }, "u1"],
  ["bearer", {}, { "idempotency-key": "k1" }, "k1"],
  ["stripe", { id: "evt_1" }, {}, "evt_1"],
  ["slack", { event_id: "Ev1" }, {}, "Ev1"],
  ["standard", {}, {}, "msg_1"],
])(
  "%s starts one run for a delivery and its retry, and none for a stranger",
  async (scheme, ids, headers, delivery) => {
    const rig = await open(scheme);
    const body = { ...ids, text: "Grüße 😀" };
    const text = JSON.stringify(body, null, 1);
    const strangers = [await rig.send(text, headers), await rig.post(text, { secret: OTHER, headers })];
    expect(strangers.map(({ statusCode }) => statusCode)).toEqual([401, 401]);
    expect(await rig.record("f/hook")).toEqual([]);

    const [first, retry] = [await rig.post(text, { headers }), await rig.post(text, { time: NOW + 60, headers })];
    expect([first.statusCode, retry.statusCode, retry.json()]).toEqual([201, 200, { ...first.json(), repeated: true }]);
    expect(await rig.fired()).toMatchObject([{ body, delivery }]);
    const proof = Object.values(await SIGNERS[scheme](text, SECRET, NOW)).find((value) => String(value).length > 20);
    expect(JSON.stringify([await rig.runs("f"), await rig.record("f/hook"), rig.warnings])).not.toContain(proof);
  },
);

describe.each(["stripe", "slack", "standard"])("%s", (scheme) => {
  test("takes a time within five minutes either way, and only the body that was signed", async () => {
    const rig = await open(scheme);
    const isTaken = async (off) => (await rig.post("{}", { time: NOW + off })).statusCode !== 401;
    expect(await Promise.all([-301, -300, 300, 301].map(isTaken))).toEqual([false, true, true, false]);
    expect((await rig.send("{ }", SIGNERS[scheme]("{}", SECRET, NOW))).statusCode).toBe(401);
  });

  test("starts nothing for a replay with other ids", async () => {
    const rig = await open(scheme);
    for (const id of ["msg_1", "msg_2"])
      await rig.post("{}", { headers: { "webhook-id": id, "x-delivery-id": id, "idempotency-key": id } });
    expect(await rig.fired()).toHaveLength(1);
  });
});

test.each([SECRET, `${OTHER}\n`])("either of two signatures is enough, while a secret is changed", async (stored) => {
  const both = (scheme, name) => [SECRET, OTHER].map((secret) => SIGNERS[scheme]("{}", secret, NOW)[name]);
  const [old, fresh] = both("stripe", "stripe-signature");
  const stripe = { "stripe-signature": `${old},${fresh.split(",")[1]},v0=00` };
  expect((await (await open("stripe", stored)).send("{}", stripe)).statusCode).toBe(201);
  const headers = { "webhook-signature": ["v1a,AAAA", ...both("standard", "webhook-signature")].join(" ") };
  expect((await (await open("standard", stored)).post("{}", { headers })).statusCode).toBe(201);
});

test("Stripe's other versions of signature do not count", async () => {
  const header = Stripe.webhooks.generateTestHeaderString({
    payload: "{}",
    secret: SECRET,
    timestamp: NOW,
    scheme: "v0",
  });
  expect((await (await open("stripe")).send("{}", { "stripe-signature": header })).statusCode).toBe(401);
});

test("GitLab's events that share a UUID each start a run", async () => {
  const rig = await open("gitlab");
  for (const body of ["1", "2"]) await rig.post(body, { headers: { "x-gitlab-event-uuid": "u1" } });
  expect(await rig.fired()).toHaveLength(2);
});

test("GitLab may sign with its signing token, or send its secret token beside a signature", async () => {
  const signed = (secret, time = NOW) => SIGNERS.standard("{}", secret, time);
  const rig = await open("gitlab");
  const sent = [
    signed(OTHER),
    signed(SECRET, NOW - 301),
    { ...signed(SECRET), "idempotency-key": "msg_1", "x-gitlab-token": "plain" },
    { ...signed(SECRET), "idempotency-key": "another" },
  ];
  const statuses: number[] = [];
  for (const headers of sent) statuses.push((await rig.send("{}", headers)).statusCode);
  expect([statuses, await rig.fired()]).toMatchObject([[401, 401, 201, 200], [{ delivery: "msg_1" }]]);
  const withToken = await open("gitlab", "plain");
  expect((await withToken.post("{}", { secret: "plain", headers: signed(OTHER) })).statusCode).toBe(201);
});

test("Slack's handshakes are answered only when signed, and start nothing", async () => {
  const rig = await open("slack");
  const [verification, check] = ['{"type":"url_verification","challenge":"3eZb"}', "ssl_check=1&token=t"];
  const answers = [await rig.post(verification), await rig.post(check, { headers: FORM })];
  expect(answers.map(({ statusCode, body }) => `${statusCode} ${body}`)).toEqual(['200 {"challenge":"3eZb"}', "200 "]);
  const unsigned = [await rig.send(verification, {}), await rig.send(check, FORM)];
  expect(unsigned.map(({ statusCode }) => statusCode)).toEqual([401, 401]);
  expect((await rig.record("f/hook")).map(({ outcome }) => outcome)).toEqual(["skipped", "skipped"]);
});

test("Slack's commands and clicks get an empty 200, and a run each", async () => {
  const rig = await open("slack");
  const [command, click] = ["command=%2Fdeploy&text=caf%C3%A9+now", 'payload={"type":"block_actions"}'];
  for (const [body, time] of [
    [command, NOW],
    [command, NOW],
    [command, NOW + 1],
    [click, NOW],
  ]) {
    const answer = await rig.post(body, { time, headers: FORM });
    expect([answer.statusCode, answer.body]).toEqual([200, ""]);
    await rig.clock.pass(1);
  }
  const fields = { command: "/deploy", text: "café now" };
  expect((await rig.fired()).map(({ body }) => body)).toEqual([fields, fields, { type: "block_actions" }]);
});

describe("Standard Webhooks", () => {
  test("has its challenge answered", async () => {
    const rig = await open("standard");
    const { statusCode, headers } = await rig.post("", { headers: { "webhook-challenge": "0njH7N3k" } });
    const response = new Webhook(SECRET).endpointVerificationResponse("0njH7N3k");
    expect([statusCode, headers["webhook-challenge-response"], await rig.fired()]).toEqual([200, response, []]);
  });

  test("may have Svix's names for its headers, and a secret with no prefix", async () => {
    const rig = await open("standard", SECRET.slice("whsec_".length));
    const signed = Object.entries(SIGNERS.standard("{}", SECRET, NOW));
    const headers = Object.fromEntries(signed.map(([name, value]) => [name.replace("webhook", "svix"), value]));
    expect((await rig.send("{}", headers)).statusCode).toBe(201);
  });

  test.each([
    ["a plain secret", 201],
    ["whpk_cHVibGlj", 401],
    ["whsec_", 401],
  ])("answers a signature made with the text %s with %i", async (stored, status) => {
    const rig = await open("standard", stored);
    const signature = new Webhook(stored, { format: "raw" }).sign("msg_1", new Date(NOW * 1000), "{}");
    expect((await rig.post("{}", { headers: { "webhook-signature": signature } })).statusCode).toBe(status);
  });
});

test("a list of triggers names the scheme, and a missing secret admits nobody", async () => {
  const rig = await open("bearer", " ");
  expect((await rig.get("/v1/triggers"))[0].when).toBe("POST /v1/hooks/f/hook (bearer)");
  expect((await rig.post("{}")).statusCode).toBe(503);
});
