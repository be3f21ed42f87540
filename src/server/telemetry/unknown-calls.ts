import type { FastifyRequest } from "fastify";
import { Counter, type Registry } from "prom-client";

/** Callers choose their paths and names, and need no key to be told 404. Those past this many share empty labels. */
const MAX_SERIES = 500;
const MAX_LABEL_LENGTH = 120;
const ID_SEGMENT = /\/(?:\d+|[\da-f-]{32,36})(?=\/|$)/gi;

/** Gives what counts a call of a route that the server lacks. The first of each kind is logged too. */
export function countUnknownCalls(
  registry: Registry,
  warn: (message: string) => void,
): (request: FastifyRequest) => void {
  const counter = new Counter({
    name: "baton_unknown_calls_total",
    help: "Calls under /api that fit no route",
    labelNames: ["method", "path", "client"],
    registers: [registry],
  });
  const known = new Set<string>();
  return ({ method, url, headers, ip }) => {
    const path = url.replace(/\?.*/s, "").replace(ID_SEGMENT, "/:id").slice(0, MAX_LABEL_LENGTH);
    const client = `${ip} ${headers["user-agent"] ?? ""}`.trim().slice(0, MAX_LABEL_LENGTH);
    const call = `${client} called ${method} ${path}`;
    if (!known.has(call) && known.size < MAX_SERIES) {
      known.add(call);
      warn(`${call}, which Baton does not have. Further calls are counted in baton_unknown_calls_total.`);
    }
    counter.inc(known.has(call) ? { method, path, client } : { method: "", path: "", client: "" });
  };
}
