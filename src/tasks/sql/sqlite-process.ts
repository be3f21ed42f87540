import { Worker } from "node:worker_threads";

// The query is on another thread, so that this one notices when the server dies, and leaves no runaway behind.
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
process.once("message", (workerData) => {
  new Worker(new URL("./sqlite-thread.js", import.meta.url), { workerData })
    .on("message", (reply) => process.send?.(reply))
    .on("error", ({ message }: Error) => process.send?.({ error: message }));
});
