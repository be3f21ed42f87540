import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";

test.each(["/v1/runs", "/api/workflow"])("a client can finish sending too much to %s, and read why", async (path) => {
  const { app, key } = await openApp({ limits: { payloadBytes: 5000 } });
  await app.listen({ host: "127.0.0.1", port: 0 });
  const socket = connect(app.server.address().port, "127.0.0.1");
  const headers = `HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${key}\r\n`;
  socket.write(`POST ${path} ${headers}Content-Length: 1000000\r\n\r\n${"x".repeat(1_000_000)}`);
  socket.write(`GET /health ${headers}Connection: close\r\n\r\n`);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413.*payload-bytes=5000.*HTTP\/1.1 200/s);
});

test("a long list with a mistake in every item is refused at the first", async () => {
  const { request } = await openApp();
  const { status, body } = await request("POST", "/v1/flows", Array(60_000).fill({}));
  expect([status, body.message]).toEqual([400, expect.stringMatching(/^The request is not valid. 0.source: [^;]*$/)]);
});
