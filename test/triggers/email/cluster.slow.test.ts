import { expect, test } from "vitest";
import { describeBrokers } from "../../support/brokers.ts";
import { describeDatabases, storeArgs } from "../../support/databases.ts";
import { describeS3, newPrefix } from "../../support/s3.ts";
import { startServer } from "../../support/server.ts";
import { newAccount } from "./account.ts";
import { withFile } from "./mails.ts";

const MAILS = 12;

async function takeOver(serverUrl, database) {
  const [{ url, add }, bucket] = [await newAccount(serverUrl), await newPrefix()];
  const flow = { key: "${{ inputs.n }}", inputs: { n: { type: "string" } }, tasks: { note: { set: { done: true } } } };
  const triggers = { t: { email: "${{ secrets.mailbox }}", input: { n: "${{ trigger.email.subject }}" } } };
  const options = {
    args: [...(await storeArgs(database)), "--blobs", bucket.location, "--secrets-key", "key"],
    env: bucket.env,
  };
  const first = await startServer({
    ...options,
    files: { key: "a key that is used only in these tests", "f.yaml": JSON.stringify({ ...flow, triggers }) },
  });
  await first.request("POST", "/v1/namespaces", { name: "team", allowServer: true });
  const headers = {
    authorization: `Bearer ${first.key}`,
    "content-type": "application/json",
    "baton-namespace": "team",
  };
  await fetch(`${first.url}/v1/secrets/mailbox`, { method: "PUT", headers, body: JSON.stringify({ value: url }) });
  expect((await first.baton("apply", "f.yaml", "--namespace", "team")).stderr).toBe("");
  const runsOn = async (server) => (await server.request("GET", "/v1/runs?namespace=team&limit=1000")).body;
  await add(withFile("0", "a.txt", "file 0"));
  await expect.poll(() => runsOn(first), { timeout: 20_000 }).toHaveLength(1);
  const second = await startServer({ ...options, cwd: first.cwd });

  for (let n = 1; n < MAILS; n++) {
    await add(withFile(String(n), "a.txt", `file ${n}`));
    if (n === MAILS / 2) await first.kill();
  }
  const keys = async () => (await runsOn(second)).map(({ key }) => Number(key)).sort((a, b) => a - b);
  await expect.poll(keys, { timeout: 40_000, interval: 250 }).toEqual([...Array(MAILS).keys()]);
  const [{ id, key }] = await runsOn(second);
  expect((await second.baton("files", id, "trigger", "a.txt", "--namespace", "team")).stdout).toBe(`file ${key}`);
}

describeBrokers(["IMAP"], (_name, serverUrl) =>
  describeDatabases(["PostgreSQL"], (database) =>
    describeS3(() =>
      test(
        "a server takes a namespace's mailbox over from one that is killed",
        () => takeOver(serverUrl, database),
        90_000,
      ),
    ),
  ),
);
