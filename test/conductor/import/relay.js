// Runs inside the private network. Passes connections from socket files, which reach out of it, to its ports.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

for (const port of process.argv.slice(2)) {
  const relay = createServer((outer) => pipeline(outer, connect(Number(port), "127.0.0.1"), outer, () => {}));
  await once(relay.listen(`${port}.sock`), "listening");
}
console.log("relaying");
