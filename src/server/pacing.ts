import type { IncomingMessage, RequestListener, Server } from "node:http";
import { Backlog } from "../runtime/backlog.ts";

/** A connection pipelines when it sends requests without waiting for answers. Nothing else bounds how many it sends. */
const BOUNDS = { perTurn: 128, perTurnInFlood: 32, pipelinedPerTurn: 32, flood: 512, waiting: 10_240 };
/** Between the turns of a flood of pipelined requests, while others are being served. */
const PAUSE_MS = 30;
/** Others count as being served for this long after a request. */
const ACTIVE_MS = 500;
const REFUSAL = JSON.stringify({ status: 503, message: "The server has too many requests waiting. Try again." });

type Waiting = { line: string; exchange: Parameters<RequestListener> };

/**
 * Node reads all the requests that have arrived before it runs a timer or a commit. So only a few are routed in each turn
 * of its event loop, and the rest take turns: by caller, then by resource, then by connection.
 */
export function paceRequests(server: Server, bounds = BOUNDS): void {
  const [serve] = server.listeners("request") as [RequestListener];
  const [single, pipelined] = [new Backlog<Waiting>(), new Backlog<Waiting>()];
  let [begun, waiting, activeUntilMs] = [0, 0, 0];
  let isPaused = false;

  function nextTurn(): void {
    // A commit on a database server takes about ten turns, so in a flood they are kept short.
    const next = single.next(waiting > bounds.flood ? bounds.perTurnInFlood : bounds.perTurn);
    // None overtakes the first request of its connection.
    const later = isPaused ? [] : pipelined.next(bounds.pipelinedPerTurn).filter(({ line }) => !single.has(line));
    for (const item of next) single.remove(item);
    for (const item of later) pipelined.remove(item);
    begun = next.length + later.length;
    waiting -= begun;
    if (begun > 0) setImmediate(nextTurn);
    if (later.length > 0 && waiting > bounds.flood && performance.now() < activeUntilMs) pause();
    for (const { exchange } of [...next, ...later]) if (!exchange[0].socket.destroyed) serve(...exchange);
  }

  function pause(): void {
    isPaused = true;
    setTimeout(() => {
      isPaused = false;
      if (begun === 0) nextTurn();
    }, PAUSE_MS);
  }

  server.off("request", serve).on("request", (request, response) => {
    // Node gives a response its socket only when all before it have been sent.
    const isPipelined = !response.socket;
    if (!isPipelined) activeUntilMs = performance.now() + ACTIVE_MS;
    if (begun++ === 0) setImmediate(nextTurn);
    if (!isPipelined && begun <= bounds.perTurn && !single.isReady) return serve(request, response);
    const line = `${request.socket.remoteAddress} ${request.socket.remotePort}`;
    if (waiting >= bounds.waiting && pipelined.has(line))
      return response
        .writeHead(503, { "content-type": "application/json", "content-length": REFUSAL.length })
        .end(REFUSAL);
    waiting++;
    (isPipelined ? pipelined : single).add({ line, exchange: [request, response] }, groupsOf(request));
  });
}

/** Checking the key and finding the route would take longer than reading the request. */
function groupsOf({ headers, socket, method, url = "" }: IncomingMessage): string[] {
  const caller = headers.authorization ?? headers["x-authorization"] ?? socket.remoteAddress;
  return [String(caller), `${method} ${url.split(/[/?]/, 3).join("/")}`];
}
