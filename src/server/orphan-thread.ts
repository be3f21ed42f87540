// Ends the process once its parent has died, and it has had a moment to end by itself.

import { workerData as parent } from "node:worker_threads";

const LOOK_MS = 1000;

setInterval(() => {
  if (process.ppid !== parent) setTimeout(() => process.kill(process.pid, "SIGKILL"), LOOK_MS);
}, LOOK_MS);
