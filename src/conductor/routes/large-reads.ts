// The routes that store nothing and may read much, which a reader can answer in the server's place.

import type { FastifyRequest } from "fastify";
import { shareOf } from "../../access/principal.ts";
import type { Json } from "../../expressions/json.ts";
import { measure } from "../../expressions/limits.ts";
import { isGone } from "../../service/http-exchange.ts";
import { readHereOrInReader } from "../../service/read-budget.ts";
import { Printed } from "../../service/readers/held-answers.ts";
import type { Call } from "../../service/readers/messages.ts";
import type { Asking } from "../../service/readers/readers.ts";
import { ApiCall, type Handler, isInPieces } from "./call.ts";

export type SentRequest = Pick<FastifyRequest, "method" | "params" | "query" | "body">;

function callOf({ request, principal, json }: ApiCall, name: string): Call {
  const { method, params, query, body } = request;
  // The server refuses a body that is not JSON or is over a limit.
  if (method === "POST") json();
  return { name, caller: principal, input: { method, params, query, body } };
}

/** `name` is the handler's in `READER_ROUTES`. */
export function hereOrInReader(name: string, handle: Handler, changed?: string): Handler {
  return (call) => {
    const { request, conductor } = call;
    return readHereOrInReader(
      call.needs,
      callOf(call, name),
      { isGone: () => isGone(request), changed },
      async (needs) => {
        const result = await handle(new ApiCall(request, conductor, call.json, needs));
        const { charge } = needs;
        if (!charge || typeof result !== "object") return result;
        // A view may repeat a value many times, and so be far larger than its run.
        if (!isInPieces(result)) {
          charge(measure(result as Json).bytes / 2);
          return result;
        }
        const pieces: string[] = [];
        for await (const piece of result) {
          charge(piece.length / 2);
          pieces.push(piece);
        }
        const answer = new Printed(shareOf(call.principal));
        await answer.add(Buffer.from(pieces.join(""))).catch((error: unknown) => {
          answer.release();
          throw error;
        });
        return answer;
      },
    );
  };
}

/** Answers a request that has changed a run, with a read that takes `params` in place of the path and the query. */
export function readAfter(call: ApiCall, name: string, handle: Handler, params: { id: string }): unknown {
  const { principal, socket } = call.request;
  const request = { method: "GET", params, query: {}, principal, socket } as FastifyRequest;
  return hereOrInReader(name, handle, params.id)(new ApiCall(request, call.conductor, call.json));
}

/** For a route that may take long however little it reads. */
export function inReader(name: string, handle: Handler, asking: Asking): Handler {
  return (call) => {
    const { readers } = call.needs;
    if (!readers?.canRead) return handle(call);
    return readers.ask(callOf(call, name), { ...asking, isGone: () => isGone(call.request) });
  };
}
