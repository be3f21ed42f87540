import type { FastifyInstance } from "fastify";
import type { Limits } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";

/** The bodies that are in memory at once may add up to this many of the largest. */
const BUDGET_PAYLOADS = 12;
const MIN_BUDGET_BYTES = 64 * 1024 * 1024;
/** Smaller ones are not counted: there can only be as many as there are connections. */
const SMALL_BYTES = 16 * 1024;
const MAX_CONNECTIONS = 20_000;

/** Refuses requests with a retryable 503 while too many bytes of others are in memory. */
export function boundBodies(app: FastifyInstance, limits: Limits): void {
  const budget = Math.max(BUDGET_PAYLOADS * limits.payloadBytes, MIN_BUDGET_BYTES);
  let held = 0;
  app.server.maxConnections = MAX_CONNECTIONS;

  app.addHook("preParsing", ({ headers }, reply, body, done) => {
    const declared = Number(headers["content-length"] ?? 0);
    const isChunked = headers["transfer-encoding"] !== undefined;
    // One that is too large is refused for that, unread.
    if (!isChunked && (declared < SMALL_BYTES || declared > limits.payloadBytes)) return done();
    if (held + declared > budget)
      return done(new Refusal("unavailable", "The server has too many large requests under way. Try again."));
    let own = declared;
    held += own;
    reply.raw.once("close", () => {
      held -= own;
    });
    // This lets Fastify begin to read first, so that counting takes no chunk from it.
    done();
    if (!isChunked) return;
    body.on("data", (chunk: Buffer) => {
      if (reply.raw.closed) return;
      own += chunk.length;
      held += chunk.length;
      // Its size was unknown when it was let in, and a body that is half read cannot be answered.
      if (held > 2 * budget && own > SMALL_BYTES) reply.raw.destroy();
    });
  });
}
