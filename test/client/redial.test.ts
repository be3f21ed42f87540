import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { callRemote } from "../../src/client/http.ts";
import { Redial } from "../../src/client/redial.ts";

/** A server that answers only on the connections that `isHeard` picks, by their number. */
async function openServer(isHeard) {
  const [sockets, paths] = [[], []];
  const server = createServer((request, response) => {
    paths.push(request.url);
    if (isHeard(sockets.indexOf(request.socket))) response.end("{}");
  }).on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const remote = { url: new URL(`http://127.0.0.1:${server.address().port}`), key: "k" };
  const call = (path) => (signal, isNewConnection) =>
    callRemote(remote, { method: "POST", path, signal, isNewConnection });
  return { paths, call };
}

test("requests on silent connections are sent again once a probe gets through", async () => {
  let firstHeard = Number.POSITIVE_INFINITY;
  const { paths, call } = await openServer((connection) => connection >= firstHeard);
  const redial = new Redial(200);
  const poll = redial.send(call("/poll"), undefined);
  const result = redial.send(call("/result"), undefined, { probe: (signal) => call("/probe")(signal, true) });
  await vi.waitUntil(() => paths.length >= 3, 10_000);
  firstHeard = paths.length;
  expect(await Promise.all([poll, result])).toEqual([{}, {}]);
});

test("a slow server gets one probe at a time, and nothing twice", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const redial = new Redial(1000);
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 3500));
  const [call, probe] = [vi.fn(slowly), vi.fn(slowly)];
  const sent = Array.from({ length: 50 }, () => redial.send(call, undefined, { probe }));
  await vi.advanceTimersByTimeAsync(10_000);
  await Promise.all(sent);
  expect([call.mock.calls.length, probe.mock.calls.length]).toEqual([50, 3]);
});
