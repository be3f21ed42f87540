import { expect, test, vi } from "vitest";
import { StoreUnavailable } from "../../src/store/faults.ts";
import { openBrokered } from "../triggers/brokered.ts";
import { conductorApi } from "./api.ts";

// The AMQP provider declares its queue over a connection of its own.
vi.mock("../../src/conductor/brokers/amqp.ts", () => ({
  amqpQueue: (topic, { url }) => ({ subscribe: async () => ({ url, topic, group: "conductor" }) }),
}));

const START = { action: "start_workflow", start_workflow: { name: "w", input: { n: "${n}" } } };
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

async function open() {
  const rig = await openBrokered();
  const api = conductorApi(rig.request);
  await api.define(["a", "b", "c"]);
  await api.call("PUT", "/secrets/conductor_amqp", "amqp://broker.test");
  return {
    ...rig,
    api,
    handle: (...actions) => api.call("POST", "/event", { name: "h", event: "amqp_queue:q", active: true, actions }),
    numbers: async () => (await rig.runs("w")).map(({ input }) => input.n),
  };
}

test("starts keep their order whatever their keys, and share commits", async () => {
  const rig = await open();
  let commits = 0;
  rig.needs.server.runs.observers.push({ committed: () => commits++ });
  for (const n of upTo(100)) rig.broker.send({ n }, { key: `k${n}` });
  await rig.handle(START, START);
  await rig.drained();
  expect(await rig.numbers()).toEqual(upTo(100).flatMap((n) => [n, n]));
  expect(commits).toBeLessThan(50);
});

test("a message may complete the task that the one before it led to", async () => {
  const rig = await open();
  const id = await rig.api.start();
  for (const ref of ["a", "b", "c"]) rig.broker.send({ ref }, { key: ref });
  await rig.handle({ action: "complete_task", complete_task: { workflowId: id, taskRefName: "${ref}" } });
  await rig.drained();
  expect(await rig.api.outline(id)).toBe("COMPLETED a:COMPLETED b:COMPLETED c:COMPLETED");
});

test("reading goes on after the database was away, and repeats no action of a message without an id", async () => {
  const rig = await open();
  const conductor = rig.needs.definitions.dialect("conductor");
  const react = conductor.react.bind(conductor);
  let isAway = true;
  vi.spyOn(conductor, "react").mockImplementation(async (trigger, occasion) => {
    const { body, action } = occasion.facts.message;
    if (!isAway || body.n !== 1 || action !== 1) return react(trigger, occasion);
    isAway = false;
    throw new StoreUnavailable("The database is unavailable");
  });
  for (const n of upTo(3)) rig.broker.send({ n }, { id: null });
  await rig.handle(START, START);
  await rig.drained();
  expect([isAway, await rig.numbers()]).toEqual([false, [0, 0, 1, 1, 2, 2]]);
});
