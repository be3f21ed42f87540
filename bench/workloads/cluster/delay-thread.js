// Relays connections to a database, and holds back what is sent to it. The load's thread would be late with its timers.
import { connect, createServer } from "node:net";
import { parentPort, workerData } from "node:worker_threads";

const { host, port, delayMs } = workerData;
const held = { count: 0, ms: 0 };

const server = createServer({ noDelay: true }, (client) => {
  const database = connect({ host, port, noDelay: true });
  client.on("data", (data) => {
    const startMs = performance.now();
    setTimeout(() => {
      database.write(data);
      held.count++;
      held.ms += performance.now() - startMs;
    }, delayMs);
  });
  database.pipe(client);
  for (const socket of [client, database])
    socket.on("error", () => {}).on("close", () => [client, database].map((each) => each.destroy()));
});

server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
parentPort.on("message", () => parentPort.postMessage(held));
