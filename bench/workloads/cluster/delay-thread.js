// Relays connections to a database, and can hold back what is sent to it. The load's thread would be late with its timers.
import { connect, createServer } from "node:net";
import { parentPort, workerData } from "node:worker_threads";

let [delayMs, held] = [0, { count: 0, ms: 0 }];

const server = createServer({ noDelay: true }, (client) => {
  const database = connect({ ...workerData, noDelay: true });
  let waiting = 0;
  client.on("data", (data) => {
    // Nothing overtakes what was held back before the delay ended.
    if (delayMs === 0 && waiting === 0) return database.write(data);
    const startMs = performance.now();
    waiting++;
    setTimeout(() => {
      database.write(data);
      waiting--;
      held.count++;
      held.ms += performance.now() - startMs;
    }, delayMs);
  });
  database.pipe(client);
  for (const socket of [client, database])
    socket.on("error", () => {}).on("close", () => [client, database].map((each) => each.destroy()));
});

server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
parentPort.on("message", (ms) => {
  parentPort.postMessage(delayMs > 0 ? held.ms / held.count : undefined);
  [delayMs, held] = [ms, { count: 0, ms: 0 }];
});
