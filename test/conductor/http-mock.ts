import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { node } from "./nodes.ts";

/** A loopback server that keeps its requests. Without `answer`, each waits for the test to end its `response`. */
export async function startMock(answer = undefined) {
  const requests = [];
  const news = new EventEmitter();
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const received = { method, url, headers, body: Buffer.concat(await request.toArray()), response };
    requests.push(received);
    answer?.(received);
    news.emit("request");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return {
    url: origin,
    requests,
    task: (ref, { path = "/", ...request } = {}, fields = {}) =>
      node(
        "HTTP",
        ref,
        { http_request: { uri: origin + path, method: "GET", readTimeOut: 60_000, ...request } },
        fields,
      ),
    /** Gives the request with that number, from 1, once it has come. */
    async request(number) {
      while (requests.length < number) await once(news, "request");
      return requests[number - 1];
    },
  };
}
