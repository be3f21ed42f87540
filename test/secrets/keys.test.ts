import { expect, test } from "vitest";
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
