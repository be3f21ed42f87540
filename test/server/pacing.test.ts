import { EventEmitter } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { paceRequests } from "../../src/server/pacing.ts";

function open() {
  vi.useFakeTimers({ toFake: ["setTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const events = [];
  const server = new EventEmitter().on("request", ({ name }) => events.push(name));
  paceRequests(server, { perTurn: 2, perTurnInFlood: 2, pipelinedPerTurn: 1, flood: 1, waiting: 4 });
  function send(name, remotePort, { url = "/v1/flood", isPipelined = false } = {}) {
    const writeHead = (status) => ({ end: () => events.push(`${status} ${name}`) });
    server.emit("request", { name, url, headers: {}, socket: { remotePort } }, { socket: !isPipelined, writeHead });
  }
  async function afterTurns(count) {
    for (let turn = 0; turn < count; turn++) await new Promise(setImmediate);
    return events.splice(0);
  }
  return { send, afterTurns };
}

test("a flood of requests begins a few at a time, and lets one for another resource go ahead", async () => {
  const { send, afterTurns } = open();
  for (const [port, name] of [..."abcde"].entries()) send(name, port, { url: `/v1/flood/${name}` });
  send("other", 9, { url: "/v1/other" });
  expect(await afterTurns(0)).toEqual(["a", "b"]);
  expect(await afterTurns(1)).toEqual(["c", "other"]);
  expect(await afterTurns(1)).toEqual(["d", "e"]);
});

test("pipelined requests are bounded, and a flood of them pauses only while others are being served", async () => {
  const { send, afterTurns } = open();
  for (const name of "abcde") send(name, 1, { isPipelined: true });
  send("other", 2);
  expect(await afterTurns(5)).toEqual(["503 e", "other", "a"]);
  vi.advanceTimersByTime(30);
  expect(await afterTurns(5)).toEqual(["b"]);
  vi.advanceTimersByTime(1000);
  for (const name of "fg") send(name, 1, { isPipelined: true });
  expect(await afterTurns(5)).toEqual([..."cdfg"]);
});

test("a pipelined request does not overtake the first of its connection", async () => {
  const { send, afterTurns } = open();
  for (const [port, name] of [..."abcde"].entries()) send(name, port);
  send("after e", 4, { isPipelined: true });
  expect(await afterTurns(5)).toEqual([..."abcde", "after e"]);
});
