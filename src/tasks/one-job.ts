import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";

const threads = pLimit(2);

/** For rare, long work that cannot pause. The thread finds the job in `workerData`, posts one reply, and ends. */
export function inOwnThread<Reply>(module: string, job: unknown): Promise<Reply> {
  return threads(async () => {
    // The server's own flags, such as `--inspect`, and its environment are not for the thread.
    const thread = new Worker(createRequire(import.meta.url).resolve(module), {
      workerData: job,
      execArgv: [],
      env: {},
    });
    const [reply] = await once(thread, "message");
    return reply;
  });
}
