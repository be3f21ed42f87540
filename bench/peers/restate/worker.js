import { once } from "node:events";
import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";
import { Connection } from "../../connection.js";
import { rotate, STEPS } from "../../loads/relay.js";
import { serveRounds } from "../worker-process.js";

const [admin, ingress] = process.argv.slice(2);

// The SDK needs this, which Node 20 lacks.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

async function run(context, first) {
  let payload = first;
  for (let done = 0; done < STEPS; done++) payload = await context.run(() => rotate(payload, 1));
  return payload;
}

// Over HTTP/2 a run stays in this process from step to step, and is never replayed.
const services = [service({ name: "chain", handlers: { run } })];
const logger = ({ level }, ...message) => level === "error" && console.error(...message);
const server = createServer(createEndpointHandler({ services, logger }));
await once(server.listen(0, "127.0.0.1"), "listening");
await new Connection(admin).request("POST", "/deployments", { uri: `http://127.0.0.1:${server.address().port}` });

const connections = [];
serveRounds(async (payload, lane) => {
  connections[lane] ??= new Connection(ingress);
  return JSON.parse(await connections[lane].request("POST", "/chain/run", payload));
});
