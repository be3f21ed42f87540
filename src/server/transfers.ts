import { once } from "node:events";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, RouteOptions } from "fastify";
import { Refusal } from "../runtime/refusal.ts";
import type { Bytes } from "../store/blobs/content.ts";

/** The connections on which a file is arriving. */
const uploading = new WeakSet<Socket>();

/** Node gives every request the same time to arrive. A file may take any, as long as it does not fall silent. */
export function allowLongUploads({ server }: FastifyInstance): void {
  const [refuse] = server.listeners("clientError") as [(error: Error, socket: Socket) => void];
  server.off("clientError", refuse).on("clientError", (error: NodeJS.ErrnoException, socket: Socket) => {
    if (error.code !== "ERR_HTTP_REQUEST_TIMEOUT" || !uploading.has(socket)) refuse(error, socket);
  });
}

/** Adds a route whose body is left unread, whatever its type, for `receiveFile`. */
export function uploadRoute(app: FastifyInstance, route: RouteOptions): void {
  app.register(async (scope) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", async () => undefined);
    scope.route({ ...route, config: { ...route.config, isUpload: true } });
  });
}

/** Fires when the caller has gone, or has been answered. */
export function departureOf(reply: FastifyReply): AbortSignal {
  const departure = new AbortController();
  reply.raw.once("close", () => departure.abort(new Refusal("invalid", "The caller has left.")));
  return departure.signal;
}

export async function receiveFile<T>(
  reply: FastifyReply,
  keep: (body: Bytes, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { raw, socket } = reply.request;
  uploading.add(socket);
  raw.once("timeout", () => socket.destroy());
  try {
    return await keep(raw.iterator({ destroyOnReturn: false }), departureOf(reply));
  } catch (error) {
    throw socket.destroyed ? new Refusal("invalid", "The upload was cut short.") : error;
  } finally {
    uploading.delete(socket);
    // A caller who is still sending would otherwise not see the refusal.
    raw.resume();
  }
}

/**
 * Streams a file, for a route with `bytes: "out"`. A failure before the first byte is answered as usual, and a later one
 * cuts the connection. The caller may set further headers first.
 */
export async function sendFile(reply: FastifyReply, bytes: number, body: Bytes): Promise<undefined> {
  const stream = Readable.from(body, { objectMode: false });
  await once(stream, "readable");
  if (!reply.hasHeader("content-type")) reply.type("application/octet-stream");
  await reply
    .headers({ "content-length": bytes, "x-content-type-options": "nosniff", "x-accel-buffering": "no" })
    .send(stream);
}
