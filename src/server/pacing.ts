import type { FastifyInstance, FastifyRequest } from "fastify";
import { Backlog } from "../runtime/backlog.ts";
import { Refusal } from "../runtime/refusal.ts";
import { callerOf } from "./connections.ts";

const REQUESTS_PER_TURN = 128;
const MAX_WAITING = 10_240;

type Waiting = { line: string; request: FastifyRequest; begin(): void };

/**
 * Node reads all the requests that have arrived before it runs a timer or a commit. So only a few begin in each turn of
 * its event loop, and the rest take turns: by caller, then by route, then by connection.
 */
export function paceRequests(app: FastifyInstance, perTurn = REQUESTS_PER_TURN, maxWaiting = MAX_WAITING): void {
  const backlog = new Backlog<Waiting>();
  let [begun, waiting] = [0, 0];

  function nextTurn(): void {
    const next = backlog.next(perTurn);
    begun = next.length;
    waiting -= begun;
    if (begun > 0) setImmediate(nextTurn);
    for (const item of next) backlog.remove(item);
    for (const { request, begin } of next) if (!request.socket.destroyed) begin();
  }

  app.addHook("onRequest", (request, _reply, done) => {
    if (begun < perTurn && waiting === 0) {
      if (begun++ === 0) setImmediate(nextTurn);
      return done();
    }
    const line = `${request.socket.remoteAddress} ${request.socket.remotePort}`;
    // Connections are bounded, but one of them may send any number of requests without waiting for an answer.
    if (waiting >= maxWaiting && backlog.has(line))
      return done(new Refusal("unavailable", "The server has too many requests waiting. Try again."));
    waiting++;
    backlog.add({ line, request, begin: done }, [callerOf(request), request.routeOptions.url ?? ""]);
  });
}
