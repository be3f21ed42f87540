import { expect, test } from "vitest";
import { paceRequests } from "../../src/server/pacing.ts";

test("a flood of requests begins a few at a time, lets another route's go ahead, and is bounded", async () => {
  const hooks = [];
  paceRequests({ addHook: (_name, hook) => hooks.push(hook) }, 2, 3);
  const events = [];
  const send = (name, url, remotePort) =>
    hooks[0]({ socket: { remotePort }, routeOptions: { url } }, {}, (error) =>
      events.push(error ? `no ${name}` : name),
    );
  for (const name of ["a", "b", "c", "d", "e", "f"]) send(name, "/flood", 1);
  send("other", "/other", 2);
  expect(events).toEqual(["a", "b", "no f"]);
  await expect.poll(() => events.slice(3)).toEqual(["c", "other", "d", "e"]);
});
