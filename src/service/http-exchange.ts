import { finished } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Access, Principal } from "../access/principal.ts";
import { charsetOf, decodeText, NotText } from "../expressions/charset.ts";
import { type Json, stringifyPayloads } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import { isLongJson, OverLimit, type Reading, readJson, readJsonAtOnce } from "../expressions/read-json.ts";
import { BODY_BUDGET } from "../runtime/body-budget.ts";
import { Refusal, type RefusalCode } from "../runtime/refusal.ts";
import { BlobError } from "../store/blobs/content.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { percentDecode } from "../tasks/http/content.ts";
import { holdInMemory, Printed, SMALL_ANSWER_BYTES } from "./readers/held-answers.ts";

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
    /** Its body is a file, which is streamed and has a limit of its own. */
    isUpload?: boolean;
  }
}

export interface RouteAccess extends Access {
  /** It needs no key, where the server allows that. */
  isKeyless?: boolean;
}

const BODY = "The request's body";
const STATUS: Record<RefusalCode, number> = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  missing: 404,
  conflict: 409,
  throttled: 429,
  unavailable: 503,
};
const BLOB_STATUS = { missing: 404, "too large": 413, damaged: 502, bucket: 502 };

/** Whether a request that has been waiting must be given nothing more. */
export function isGone({ socket, principal }: FastifyRequest): boolean {
  return socket.destroyed || socket.readableEnded || principal.isRevoked?.() === true;
}

/** Bodies reach routes as text, whatever their content type: clients label empty and plain ones as JSON. */
export function decodeRequests(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async ({ headers }: FastifyRequest, body: Buffer) =>
    decodeText(body, BODY, charsetOf(headers["content-type"])),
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

/** A response's event. The request's text has been parsed, and what was made of it is counted instead. */
export const BODY_BUILT = Symbol("built");

function refusalOf(error: unknown): never {
  if (error instanceof OverLimit) throw new Refusal("invalid", error.message);
  throw error instanceof SyntaxError ? new Refusal("invalid", `${BODY} is not JSON: ${error.message}`) : error;
}

/** Gives `use` a function that returns the body as JSON, or refuses it. A long body first waits its turn. */
export function withBodyJson<T>(
  reply: FastifyReply,
  limits: Limits,
  payloadLevel: number | undefined,
  use: (json: () => Json) => Promise<T>,
  screen?: Reading["screen"],
): Promise<T> {
  const { request } = reply;
  if (isLongJson(bodyText(request)))
    return BODY_BUDGET.hold((admit) => readLongBody(reply, limits, { payloadLevel, screen, admit }), use);
  BODY_BUDGET.noteShort();
  return use(() => {
    try {
      return readJsonAtOnce(bodyText(request), BODY, limits, payloadLevel);
    } catch (error) {
      return refusalOf(error);
    }
  });
}

async function readLongBody({ request, raw }: FastifyReply, limits: Limits, reading: Reading): Promise<() => Json> {
  const admit = async (heapBytes: number): Promise<void> => {
    await reading.admit?.(heapBytes);
    if (request.socket.destroyed) throw new Refusal("unavailable", "The caller has left.");
  };
  try {
    const body = await readJson(bodyText(request), BODY, limits, { ...reading, admit });
    raw.emit(BODY_BUILT);
    return () => body;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    // Some routes take any text.
    return () => refusalOf(error);
  }
}

export function sendJson(reply: FastifyReply, value: unknown): FastifyReply {
  reply.type("application/json; charset=utf-8");
  if (!(value instanceof Printed)) {
    const text = stringifyPayloads(value);
    if (text?.length > SMALL_ANSWER_BYTES) finished(reply.raw, holdInMemory(text.length));
    return reply.send(text);
  }
  finished(reply.raw, () => value.release());
  return value.bytes > 0 ? reply.header("content-length", value.bytes).send(value.stream()) : reply.code(204).send();
}

/** 500 means a fault of Baton's own, whose message is for the log and not for the caller. */
export function describeError(error: unknown): { status: number; message: string } {
  if (error instanceof Refusal) return { status: STATUS[error.code], message: error.message };
  if (error instanceof BlobError) return { status: BLOB_STATUS[error.kind], message: error.message };
  if (error instanceof NotText) return { status: 400, message: error.message };
  if (error instanceof StoreUnavailable) return { status: 503, message: error.message };
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  return statusCode < 500
    ? { status: statusCode, message }
    : { status: 500, message: "Baton failed. Its log has the cause." };
}
