import { expect, test, vi } from "vitest";
import { openWithSecrets, TOKEN } from "./rig.ts";

const [FIRST, SECOND] = ["the first key, used only in tests", "the second key, used only in tests"];
const FLOW = `lock: one
tasks:
  read: { script: "return secrets.token" }
  use: { worker: { queue: jobs, input: { got: "\${{ tasks.read.output }}", again: "\${{ secrets.token }}" } } }
edges: [read -> use]`;

/** A store whose one run waits with a secret in its data. `reopen` starts a server on it with other keys. */
async function stopped() {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  await first.apply("f", FLOW);
  const { id } = await first.start("f");
  await expect.poll(async () => (await first.get(`/v1/runs/${id}`)).attempts).toHaveLength(2);
  await first.close();
  return { id, reopen: (keys) => openWithSecrets({}, { folder: first.folder, ...keys }) };
}

test("one start with the old secrets key beside the new one loses nothing, and the old one then opens nothing", async () => {
  const { reopen } = await stopped();
  await (await reopen({ secretsKey: SECOND, oldSecretsKey: FIRST })).close();
  const old = await reopen({ secretsKey: FIRST });
  expect([await old.get("/v1/secrets"), await old.get("/api/tasks/poll/batch/jobs?timeout=0")]).toMatchObject([
    [{ usable: false }],
    [],
  ]);
  await old.close();
  const { claim, expectNoTrace } = await reopen({ secretsKey: SECOND });
  expect((await claim("jobs")).inputData).toEqual({ got: TOKEN, again: TOKEN });
  await expectNoTrace();
});

test("a run that cannot be opened holds up no other, says why, and goes on once the key is back", async () => {
  const { id, reopen } = await stopped();
  const wrong = await reopen({ secretsKey: SECOND });
  await wrong.apply("plain", "tasks: { work: { worker: jobs } }");
  const other = await wrong.start("plain");
  expect((await wrong.claim("jobs")).workflowInstanceId).toBe(other.id);
  const why = expect.stringContaining("--old-secrets-key");
  expect(await wrong.get(`/v1/runs/${id}`)).toMatchObject({ error: why, attempts: [{ output: "***" }, {}] });
  expect(await wrong.get(`/v1/runs/${id}/why`)).toMatchObject({ summary: why });
  expect(await wrong.request("POST", `/v1/runs/${id}/pause`, {})).toMatchObject({
    status: 503,
    body: { message: why },
  });
  await wrong.expectNoTrace();
  await wrong.close();
  const { claim } = await reopen({ secretsKey: SECOND, oldSecretsKey: FIRST });
  expect((await claim("jobs")).inputData).toEqual({ got: TOKEN, again: TOKEN });
});

test("one whose key is lost can be canceled by force, which frees its lock and shows nothing later", async () => {
  const { id, reopen } = await stopped();
  const lost = await reopen({ secretsKey: SECOND });
  await lost.request("PUT", "/v1/secrets/token", { value: "another-value" });
  await lost.start("f");
  expect((await lost.request("POST", `/v1/runs/${id}/cancel`, { force: true })).body.status).toBe("canceled");
  expect((await lost.claim("jobs")).inputData.got).toBe("another-value");
  await lost.close();
  await (await reopen({ secretsKey: SECOND, oldSecretsKey: FIRST })).expectNoTrace();
});

test("a forced cancel reaches a called run that cannot be opened, and neither is ever retried on masked values", async () => {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  await first.apply("f", `triggers: { called: { workflow: {} } }\n${FLOW}`);
  await first.apply("caller", "tasks: { call: { call: f } }");
  const { id } = await first.start("caller");
  const { taskId, workflowInstanceId: child } = await first.claim("jobs");
  await first.request("POST", `/api/tasks/${taskId}/log`, `using ${TOKEN}`);
  await first.close();

  const lost = await openWithSecrets({}, { folder: first.folder, secretsKey: SECOND });
  expect((await lost.get(`/v1/runs/${id}/why`)).summary).toContain("--old-secrets-key");
  await lost.request("POST", `/v1/runs/${id}/cancel`, { force: true });
  expect([(await lost.ended(id)).status, (await lost.ended(child)).status]).toEqual(["canceled", "canceled"]);
  await lost.close();

  const found = await openWithSecrets({}, { folder: first.folder, secretsKey: SECOND, oldSecretsKey: FIRST });
  expect((await found.request("POST", `/v1/runs/${child}/retry`, {})).status).toBe(503);
  await found.expectNoTrace();
});

test("an ended run that cannot be opened is shown masked, and can be retried once the key is back", async () => {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  await first.apply("f", FLOW);
  const { id } = await first.start("f");
  const job = await first.claim("jobs");
  await first.report(job, { status: "FAILED", reasonForIncompletion: `Refused ${TOKEN}` });
  await first.close();

  const wrong = await openWithSecrets({}, { folder: first.folder, secretsKey: SECOND });
  expect(await wrong.get("/v1/runs")).toMatchObject([{ error: expect.stringContaining("Refused ***"), masked: true }]);
  await wrong.request("POST", `/api/tasks/${job.taskId}/log`, `late ${TOKEN}`);
  expect((await wrong.request("POST", `/v1/runs/${id}/retry`, {})).body.message).toContain("--old-secrets-key");
  await wrong.expectNoTrace();
  await wrong.close();

  const { request, claim } = await openWithSecrets({}, { folder: first.folder, secretsKey: FIRST });
  await request("POST", `/v1/runs/${id}/retry`, {});
  expect((await claim("jobs")).inputData).toEqual({ got: TOKEN, again: TOKEN });
});

/** A store in which a call that holds a secret has been sent, and not delivered. */
async function stoppedMidCall() {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  await first.apply("f", `triggers: { called: { workflow: {} } }\n${FLOW}`);
  await first.apply(
    "caller",
    'tasks: { read: { script: "return secrets.token" }, call: { call: f } }\nedges: [read -> call]',
  );
  vi.spyOn(first.runtime.outbox, "post").mockReturnValue(undefined);
  const { id } = await first.start("caller");
  await expect.poll(() => first.needs.store.undeliveredMessages({ limit: 9 })).toHaveLength(1);
  await first.close();
  return { id, reopen: (keys) => openWithSecrets({}, { folder: first.folder, ...keys }) };
}

async function expectWaitingMessage({ errors }) {
  await expect.poll(() => errors.length).toBe(1);
  expect(errors.pop().message).toMatch(/^A message to the run .* waits/);
}

test("a call that cannot be opened is delivered once the key is back", async () => {
  const { id, reopen } = await stoppedMidCall();
  const wrong = await reopen({ secretsKey: SECOND });
  expect((await wrong.get(`/v1/runs/${id}/why`)).summary).toContain("--old-secrets-key");
  await expectWaitingMessage(wrong);
  await wrong.close();
  const { claim } = await reopen({ secretsKey: SECOND, oldSecretsKey: FIRST });
  expect((await claim("jobs")).inputData).toEqual({ got: TOKEN, again: TOKEN });
});

test("retention deletes such a call after its sender, and not before", async () => {
  const { id, reopen } = await stoppedMidCall();
  const { runtime, errors } = await reopen({ secretsKey: SECOND });
  await expectWaitingMessage({ errors });
  const { store, retention } = runtime;
  const sweep = () => retention.deleteUndelivered(2 ** 47, undefined).then(() => store.undeliveredMessages());
  expect(await sweep()).toHaveLength(1);
  await store.transaction((transaction) => transaction.deleteRuns([id]));
  expect(await sweep()).toEqual([]);
});

test("a forced cancel ends the sender of such a call, and leaves no message behind", async () => {
  const { id, reopen } = await stoppedMidCall();
  const { request, runtime, errors } = await reopen({ secretsKey: SECOND });
  await expectWaitingMessage({ errors });
  expect((await request("POST", `/v1/runs/${id}/cancel`, { force: true })).body.status).toBe("canceled");
  await expect.poll(() => runtime.store.undeliveredMessages({ limit: 9 })).toEqual([]);
});

test("a forced cancel does not wait for a called run's result that cannot be opened", async () => {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  await first.apply(
    "f",
    `triggers: { called: { workflow: {} } }\n${FLOW}\noutputs: { got: "\${{ tasks.read.output }}" }`,
  );
  await first.apply("caller", "tasks: { call: { call: f } }");
  const { id } = await first.start("caller");
  const job = await first.claim("jobs");
  vi.spyOn(first.runtime.outbox, "post").mockReturnValue(undefined);
  await first.report(job);
  await first.close();

  const lost = await openWithSecrets({}, { folder: first.folder, secretsKey: SECOND });
  await expectWaitingMessage(lost);
  await lost.request("POST", `/v1/runs/${id}/cancel`, { force: true });
  await expect.poll(async () => (await lost.get(`/v1/runs/${id}`)).status).toBe("canceled");
  await expect.poll(() => lost.needs.store.undeliveredMessages({ limit: 9 })).toEqual([]);
});

test("a large payload that is sealed opens with its key, and not without", async () => {
  const first = await openWithSecrets({ token: TOKEN }, { secretsKey: FIRST });
  const input = '{ got: "${{ secrets.token }}" }';
  await first.apply("f", `inputs: { items: {} }\ntasks: { use: { worker: { queue: jobs, input: ${input} } } }`);
  const { id } = await first.start("f", undefined, { items: [TOKEN, ...Array(1100).fill("x".repeat(1000))] });
  await first.close();
  const wrong = await openWithSecrets({}, { folder: first.folder, secretsKey: SECOND });
  const seen = await wrong.runtime.readRun(id, ({ run: { head } }) => [head.unopened, head.input.items[0]]);
  expect(seen).toEqual([true, "***"]);
  await wrong.close();
  const right = await openWithSecrets({}, { folder: first.folder, secretsKey: FIRST });
  expect(await right.runtime.readRun(id, ({ run }) => run.head.input.items[0])).toBe(TOKEN);
});
