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
  // Anyone can reach a public route, so what is sent there cannot use up the room of known callers.
  const [known, strangers] = [{ held: 0 }, { held: 0 }];
  app.server.maxConnections = MAX_CONNECTIONS;

  // Fastify would hang up, and a known caller who is still sending would see a broken pipe in place of the answer.
  app.addHook("onError", (request, reply, error, done) => {
    if (error.statusCode === 413 && request.routeOptions.config.access !== "public") reply.removeHeader("connection");
    done();
  });

  app.addHook("preParsing", (request, reply, body, done) => {
    const declared = Number(request.headers["content-length"] ?? 0);
    const isChunked = request.headers["transfer-encoding"] !== undefined;
    if (!isChunked && declared < SMALL_BYTES) return done();
    const { config, bodyLimit } = request.routeOptions;
    if (request.is404 && !isChunked)
      return done(new Refusal("missing", `There is no route ${request.method} ${request.url}`));
    // One that is too large is refused for that, unread.
    if (declared > Math.max(limits.payloadBytes, bodyLimit)) return done();
    if (declared > bodyLimit) return done(new Refusal("invalid", `This route takes at most ${bodyLimit} bytes.`));

    const isPublic = config.access === "public" || request.is404;
    const account = isPublic ? strangers : known;
    if (account.held + declared > budget)
      return done(new Refusal("unavailable", "The server has too many large requests under way. Try again."));
    // A stranger is charged for what has arrived, since declaring a length costs nothing.
    let own = isPublic ? 0 : declared;
    account.held += own;
    reply.raw.once("close", () => {
      account.held -= own;
    });
    // This lets Fastify begin to read first, so that counting takes no chunk from it.
    done();
    if (own > 0) return;
    body.on("data", (chunk: Buffer) => {
      if (reply.raw.closed) return;
      own += chunk.length;
      account.held += chunk.length;
      // A body that is half read cannot be answered.
      if ((request.is404 || account.held > 2 * budget) && own > SMALL_BYTES) reply.raw.destroy();
    });
  });
}
