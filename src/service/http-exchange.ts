import { finished } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Access, Principal } from "../access/principal.ts";
import { charsetOf, decodeText, NotText } from "../expressions/charset.ts";
import { type Json, parseJson, stringifyJson } from "../expressions/json.ts";
import { type Limits, payloadProblem } from "../expressions/limits.ts";
import { Refusal, type RefusalCode } from "../runtime/refusal.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { percentDecode } from "../tasks/http/content.ts";
import { Printed } from "./readers/printed.ts";

// What the native routes and a dialect's routes share.

declare module "fastify" {
  interface FastifyRequest {
    principal: Principal;
  }
  interface FastifyContextConfig {
    /** A route that does not say is for admins. */
    access?: "public" | RouteAccess;
    /** A link or a redirect on another site may lead a browser here. */
    isLinkedTo?: boolean;
  }
}

export interface RouteAccess extends Access {
  /** It needs no key, where the server allows that. */
  isKeyless?: boolean;
}

const STATUS: Record<RefusalCode, number> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  missing: 404,
  conflict: 409,
  throttled: 429,
  unavailable: 503,
};

/** Whether a request that has been waiting must be given nothing more. */
export function isGone({ socket, principal }: FastifyRequest): boolean {
  return socket.destroyed || principal.isRevoked?.() === true;
}

/** Bodies reach routes as text, whatever their content type: clients label empty and plain ones as JSON. */
export function decodeRequests(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async ({ headers }: FastifyRequest, body: Buffer) =>
    decodeText(body, "The request's body", charsetOf(headers["content-type"])),
  );
  // The router would hand on a value with such bytes with all its escapes still in it.
  app.addHook("preValidation", ({ url }, _reply, done) => {
    if (url.includes("%")) decodeText(percentDecode(url), "The request's query");
    done();
  });
}

export function bodyText(request: FastifyRequest): string {
  return typeof request.body === "string" ? request.body : "";
}

export function bodyJson(request: FastifyRequest, limits: Limits | undefined): Json {
  let body: Json;
  try {
    body = parseJson(bodyText(request));
  } catch (error) {
    throw new Refusal("invalid", `The request's body is not JSON: ${(error as Error).message}`);
  }
  const problem = limits && payloadProblem("The request's body", body, limits);
  if (problem) throw new Refusal("invalid", problem);
  return body;
}

export function sendJson(reply: FastifyReply, value: unknown): FastifyReply {
  reply.type("application/json; charset=utf-8");
  if (!(value instanceof Printed)) return reply.send(stringifyJson(value));
  finished(reply.raw, value.release);
  return value.bytes > 0 ? reply.header("content-length", value.bytes).send(value.body) : reply.code(204).send();
}

/** 500 means a fault of Baton's own, whose message is for the log and not for the caller. */
export function describeError(error: unknown): { status: number; message: string } {
  if (error instanceof Refusal) return { status: STATUS[error.code], message: error.message };
  if (error instanceof NotText) return { status: 400, message: error.message };
  if (error instanceof StoreUnavailable) return { status: 503, message: error.message };
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  return statusCode < 500
    ? { status: statusCode, message }
    : { status: 500, message: "Baton failed. Its log has the cause." };
}
