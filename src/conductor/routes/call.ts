import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest, RouteHandlerMethod } from "fastify";
import type { Principal } from "../../access/principal.ts";
import type { Json } from "../../expressions/json.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { sendJson, withBodyJson } from "../../service/http-exchange.ts";
import type { Needs } from "../../service/needs.ts";
import { Printed } from "../../service/readers/held-answers.ts";
import type { ConductorDialect } from "../dialect.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { refuseTooMuchCode } from "../schemas/definitions.ts";
import { accessOf } from "./access.ts";

const FLAGS = new Map([
  ...["true", "on", "yes", "1"].map((word) => [word, true] as const),
  ...["false", "off", "no", "0"].map((word) => [word, false] as const),
]);

/** One request, read as Conductor reads it. */
export class ApiCall {
  /** Set if what it saved waits for approval. */
  isSubmitted = false;

  constructor(
    readonly request: FastifyRequest,
    readonly conductor: ConductorDialect,
    /** The body. It must not be changed. */
    readonly json: () => Json,
    readonly needs: Needs = conductor.needs,
  ) {}

  get principal(): Principal {
    return this.request.principal;
  }

  jsonList(): Json[] {
    const body = this.json();
    if (!Array.isArray(body)) throw new Refusal("invalid", "The request's body must be a JSON array");
    return body;
  }

  /** A segment of the path. */
  segment(name: string): string {
    return (this.request.params as Record<string, string>)[name] ?? "";
  }

  /** A query parameter. An empty one counts as absent. */
  text(name: string): string | undefined {
    return this.values(name)[0] || undefined;
  }

  required(name: string): string {
    const value = this.text(name);
    if (value === undefined) throw new Refusal("invalid", `The parameter ${name} is required`);
    return value;
  }

  /** Repeated, or joined by commas. */
  list(name: string): string[] {
    return this.values(name)
      .flatMap((value) => value.split(",").map((item) => item.trim()))
      .filter(Boolean);
  }

  flag(name: string, byDefault: boolean): boolean {
    const text = this.text(name);
    const value = text === undefined ? byDefault : FLAGS.get(text.toLowerCase());
    if (value === undefined) throw new Refusal("invalid", `The parameter ${name} must be true or false`);
    return value;
  }

  integer(name: string): number | undefined {
    const text = this.segment(name) || this.text(name);
    if (text === undefined) return undefined;
    if (!/^-?\d{1,15}$/.test(text)) throw new Refusal("invalid", `The parameter ${name} must be a whole number`);
    return Number(text);
  }

  /** Gives `work` a signal that fires when the client goes away. */
  async whileConnected<T>(work: (gone: AbortSignal) => Promise<T>): Promise<T> {
    const { socket } = this.request;
    const departure = new AbortController();
    const depart = (): void => departure.abort();
    // A reader has none, and is ended instead.
    if (!socket) return work(departure.signal);
    if (socket.destroyed) depart();
    socket.once("close", depart);
    try {
      return await work(departure.signal);
    } finally {
      socket.off("close", depart);
    }
  }

  private values(name: string): string[] {
    const value = (this.request.query as Record<string, string | string[] | undefined>)[name] ?? [];
    return typeof value === "string" ? [value] : value;
  }
}

export const NO_CONTENT = Symbol("204");

/** JSON text, made as it is sent. It is too late to refuse by then. */
export type Pieces = AsyncIterable<string>;
/** A string is sent as plain text, undefined as an empty 200, pieces as they come, and anything else as JSON. */
export type Handler = (call: ApiCall) => unknown;
export type Routes = Record<`${"GET" | "POST" | "PUT" | "DELETE"} /${string}`, Handler>;

export function isInPieces(result: unknown): result is Pieces {
  return Symbol.asyncIterator in Object(result);
}

/** Adds routes such as `GET /workflow/:id`, each under its rule of access. `onError` is told of a reply that broke off. */
export function addRoutes(
  app: FastifyInstance,
  conductor: ConductorDialect,
  routes: Routes,
  onError: (error: unknown) => void,
): void {
  for (const [route, handle] of Object.entries(routes)) {
    const [method = "", url = ""] = route.split(" ");
    const takesWorkflows = url.startsWith("/metadata/workflow");
    const answer = async (call: ApiCall, reply: FastifyReply): Promise<unknown> => {
      const result = await handle(call);
      if (isInPieces(result)) {
        const body = Readable.from(result, { objectMode: false });
        return reply.type("application/json; charset=utf-8").send(body.on("error", onError));
      }
      if (result instanceof Printed) return sendJson(reply, result);
      // Given the reply, Fastify would wait for its stream to finish. No hook delays sending, so there is no need.
      send(reply.code(call.isSubmitted ? 202 : 200), result);
    };
    const handler: RouteHandlerMethod = (request, reply) => {
      const own = conductor.needs.in(request.principal.namespace).definitions.dialect(CONDUCTOR) as ConductorDialect;
      const { limits } = own.needs;
      const screen = takesWorkflows ? (pieces: Iterable<Json>) => refuseTooMuchCode(pieces, limits) : undefined;
      return withBodyJson(reply, limits, 0, (json) => answer(new ApiCall(request, own, json), reply), screen);
    };
    app.route({ method, url, config: { access: accessOf(route) }, handler });
  }
}

function send(reply: FastifyReply, result: unknown): FastifyReply {
  if (result === NO_CONTENT) return reply.code(204).send();
  if (result === undefined) return reply.send();
  return typeof result === "string" ? reply.type("text/plain; charset=utf-8").send(result) : sendJson(reply, result);
}
