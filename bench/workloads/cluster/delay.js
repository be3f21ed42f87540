import { once } from "node:events";
import { Worker } from "node:worker_threads";

/**
 * Gives `work` another URL of the same database, and `setDelay`, which adds 0 or 1 ms to each round trip from then on. It
 * resolves with what was really added on average since its last call, since timers are late.
 */
export async function withDelay(url, work) {
  const { hostname, port, protocol } = new URL(url);
  const workerData = { host: hostname, port: Number(port || (protocol === "mysql:" ? 3306 : 5432)) };
  const thread = new Worker(new URL("delay-thread.js", import.meta.url), { workerData });
  const answer = async () => (await once(thread, "message"))[0];
  try {
    const relayed = Object.assign(new URL(url), { host: `127.0.0.1:${await answer()}` });
    const setDelay = (delayMs) => {
      thread.postMessage(delayMs);
      return answer();
    };
    return await work({ url: relayed.href, setDelay });
  } finally {
    await thread.terminate();
  }
}
