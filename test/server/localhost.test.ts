import { once } from "node:events";
import { connect } from "node:net";
import Fastify from "fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { boundConnections } from "../../src/server/connections.ts";
import { closeServer, listen } from "../../src/server/server.ts";

vi.mock("node:dns/promises", () => ({ lookup: async () => [{ address: "127.0.0.1" }, { address: "127.0.0.2" }] }));

test.runIf(process.platform === "linux")("every address of localhost is served within the same bounds", async () => {
  const app = Fastify();
  boundConnections(app, 1, () => {});
  app.get("/", () => "here");
  const { port } = new URL(await listen(app, "localhost", 0));
  onTestFinished(() => closeServer(app));
  const first = connect(Number(port), "127.0.0.1").resume();
  await once(app.server, "connection");
  const pushedOut = once(first, "close");

  expect(await (await fetch(`http://127.0.0.2:${port}/`)).text()).toBe("here");
  await pushedOut;
});
