import { join } from "node:path";
import { expect, test } from "vitest";
import { startMock } from "../conductor/http-mock.ts";
import { node } from "../conductor/nodes.ts";
import { describeDatabases, newDatabase, queryAt } from "../support/databases.ts";
import { tempFolder } from "../support/folder.ts";
import { startMember } from "./member.ts";

const STATUSES = ["RUNNING", "PAUSED", "TERMINATED"];
const RUNS = 40;

/** A cluster whose listener is the mock. */
async function listenedTo(name, { url }) {
  const db = await newDatabase(name);
  const env = {
    BATON_SECRETS_KEY: join(tempFolder({ key: "a key that is used only in tests, of some length" }), "key"),
    BATON_SECRET_CONDUCTOR_WORKFLOW_LISTENER: JSON.stringify({ url, statuses: STATUSES }),
  };
  return {
    join: () => startMember(db, { env }),
    told: () => expect.poll(() => queryAt(db, "SELECT id FROM messages"), { timeout: 40_000 }).toEqual([]),
  };
}

async function play(first, second) {
  const workflowDef = { name: "w", tasks: [node("HUMAN", "ask")], workflowStatusListenerEnabled: true };
  const id = await first.api.start({ workflowDef });
  await second.api.call("PUT", `/workflow/${id}/pause`);
  await first.api.call("DELETE", `/workflow/${id}`);
  return id;
}

const statusesOf = (id, { requests }) =>
  requests.map(({ body }) => JSON.parse(body)).flatMap(({ workflowId, status }) => (workflowId === id ? status : []));

describeDatabases(["PostgreSQL", "MySQL"], (name) =>
  test("two servers tell a listener of each change once, and in order", async () => {
    const mock = await startMock(({ response }) => response.end());
    const cluster = await listenedTo(name, mock);
    const [one, two] = [await cluster.join(), await cluster.join()];
    const ids = await Promise.all(Array.from({ length: RUNS }, (_, at) => (at % 2 ? play(one, two) : play(two, one))));
    await cluster.told();
    expect(ids.map((id) => statusesOf(id, mock))).toEqual(ids.map(() => STATUSES));
  }),
);

describeDatabases(["PostgreSQL"], (name) =>
  test("another server tells a listener what a killed one had not", async () => {
    const mock = await startMock(({ response }) => mock.requests.length > 1 && response.end());
    const cluster = await listenedTo(name, mock);
    const one = await cluster.join();
    const id = await play(one, one);
    await mock.request(1);
    await Promise.all([one.kill(), cluster.join()]);
    await cluster.told();
    expect(statusesOf(id, mock)).toEqual(["RUNNING", ...STATUSES]);
  }),
);
