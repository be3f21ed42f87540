import { expect, test } from "vitest";
import { OUTAGE, openRig } from "./rig.ts";

const PARENT = "call:worker:child worker:after";
const crashAtNextCommit = (rig) => Object.assign(rig, { beforeCommit: () => void rig.runtime.crash() });
const childOf = async (rig, id) => (await rig.read(id)).attempts[0].child;
const undelivered = async (rig) => (await rig.store.undeliveredMessages()).map(({ body }) => body.type);

test("a call, and then its result, are delivered after a crash", async () => {
  const rig = await openRig();
  const id = await crashAtNextCommit(rig).start(PARENT);
  await rig.clock.rest();
  expect(await undelivered(rig)).toEqual(["call"]);
  await rig.restart();
  const [child] = await rig.poll("child");
  await crashAtNextCommit(rig).complete(child, 1, { n: 7 });
  await rig.clock.rest();
  expect(await undelivered(rig)).toEqual(["childEnded"]);
  await rig.restart();
  expect((await rig.read(id)).attempts).toMatchObject([{ child, output: { n: 7 } }, { status: "queued" }]);
  expect(await undelivered(rig)).toEqual([]);
});

test("messages that come again change nothing", async () => {
  const rig = await openRig();
  const id = await rig.start(PARENT);
  const child = await childOf(rig, id);
  await rig.complete(child, 1);
  await rig.clock.rest();
  const state = () => Promise.all([rig.read(id), rig.read(child), rig.journal(id), rig.journal(child)]);
  const before = await state();

  const messages = rig.commits.flat().flatMap((changes) => changes.messages);
  const last = rig.commits.at(-1)[0];
  await rig.store.transaction((transaction) => transaction.writeRuns([{ ...last, messages }], 0));
  expect(await undelivered(rig)).toHaveLength(2);
  await rig.restart();
  expect([await state(), await undelivered(rig)]).toEqual([before, []]);
});

test("a cancel does not overtake the call that starts the child", async () => {
  const rig = await openRig();
  const id = await rig.start(`worker:first ${PARENT}`);
  crashAtNextCommit(rig);
  await Promise.all([rig.complete(id, 1), rig.send(id, { type: "cancel" })]);
  await rig.restart();
  expect(await rig.outline(id)).toBe("canceled: succeeded canceled");
  expect((await rig.store.listRuns({ limit: 9 })).map(({ status }) => status)).toEqual(["canceled", "canceled"]);
});

test("a message waits out an outage", async () => {
  const rig = await openRig();
  const id = await rig.start(PARENT);
  const child = await childOf(rig, id);
  rig.failCommits(OUTAGE, ([{ head }]) => head.after.id === id);
  await rig.complete(child, 1);
  expect([await rig.outline(id), rig.errors.splice(0)]).toEqual(["running: running", [OUTAGE]]);
  rig.beforeCommit = undefined;
  await rig.clock.pass(1000);
  expect(await rig.outline(id)).toBe("running: succeeded queued");
});

test("a call that is refused fails its caller with the reason", async () => {
  const rig = await openRig();
  const id = await rig.start("call:unknown");
  await rig.clock.rest();
  expect(await rig.read(id)).toMatchObject({ status: "failed", error: "There is no such flow" });
  expect(await undelivered(rig)).toEqual([]);
});

test("a wait for a run that never started is answered, though other messages to it are dropped first", async () => {
  const rig = await openRig();
  const { outbox } = rig.runtime;
  const post = outbox.post.bind(outbox);
  outbox.post = () => {};
  const id = await rig.start("call:worker:a");
  const [call] = await rig.store.undeliveredMessages();
  const cancel = { id: `${call.id} 1`, to: call.to, body: { type: "cancel" } };
  const wait = { id: `${call.id} 2`, to: call.to, body: { type: "await", caller: { run: id, attempt: 1 } } };
  await rig.runtime.send(id, (live) => void live.messages.push(cancel, wait));
  await rig.store.transaction((transaction) => transaction.deleteMessages([call.id]));
  await post(cancel);
  await rig.restart();
  expect(await rig.outline(id)).toBe("failed: failed");
  expect([(await rig.read(id)).error, await rig.store.undeliveredMessages()]).toEqual([
    expect.stringContaining("never started"),
    [],
  ]);
});
