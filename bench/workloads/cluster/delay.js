import { once } from "node:events";
import { Worker } from "node:worker_threads";

/** Gives `work` a URL of the same database whose round trips take longer, and `held`, which sums up what was added. */
export async function withDelay(url, delayMs, work) {
  const { hostname, port, protocol } = new URL(url);
  const workerData = { host: hostname, port: Number(port || (protocol === "mysql:" ? 3306 : 5432)), delayMs };
  const thread = new Worker(new URL("delay-thread.js", import.meta.url), { workerData });
  const answer = async () => (await once(thread, "message"))[0];
  try {
    const relayed = Object.assign(new URL(url), { host: `127.0.0.1:${await answer()}` });
    const held = () => {
      thread.postMessage("held");
      return answer();
    };
    return await work({ url: relayed.href, held });
  } finally {
    await thread.terminate();
  }
}
