import { on } from "node:events";
import { Worker } from "node:worker_threads";

/** Someone who runs one-task flows and 100 ms delays. It is watching once this resolves. */
export async function startBystander({ url, key }, { warmsUp, defer }) {
  const thread = new Worker(new URL("bystander-thread.js", import.meta.url), { workerData: { url, key, warmsUp } });
  defer(() => thread.terminate());
  const messages = on(thread, "message");
  const next = async () => (await messages.next()).value[0];
  function toggle() {
    thread.postMessage("toggle");
    return next();
  }
  await next();
  /** `pause` gives the `answers`, `timers` and `errors` since it began or resumed. */
  return { pause: toggle, resume: toggle };
}
