import { once } from "node:events";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, RouteOptions } from "fastify";
import { Refusal } from "../runtime/refusal.ts";
import type { Bytes } from "../store/blobs/content.ts";
import { plainName } from "../tasks/files/reference.ts";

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

/** A browser saves the file, and runs nothing in it. Only a picture gets its type, which the console needs to show it. */
export function downloadHeaders(name: string): Record<string, string> {
  const plain = plainName({ name });
  const encoded = Buffer.from(plain)
    .toString("latin1")
    .replace(/[^\w.-]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  const image = /\.(png|jpe?g|gif|webp)$/.exec(name.toLowerCase())?.[1]?.replace("jpg", "jpeg");
  return {
    "content-disposition": `attachment; filename="${plain.replace(/[^\w .-]/g, "_")}"; filename*=UTF-8''${encoded}`,
    "content-security-policy": "sandbox; default-src 'none'",
    "cache-control": "no-store",
    ...(image && { "content-type": `image/${image}` }),
  };
}

/**
 * Streams a file, for a route with `bytes: "out"`. A failure before the first byte is answered as usual, and a later one
 * cuts the connection.
 */
export async function sendFile(
  reply: FastifyReply,
  bytes: number,
  body: Bytes,
  headers: Record<string, string> = {},
): Promise<undefined> {
  const stream = Readable.from(body, { objectMode: false });
  await once(stream, "readable");
  await reply
    .type("application/octet-stream")
    .headers(headers)
    .headers({ "content-length": bytes, "x-content-type-options": "nosniff", "x-accel-buffering": "no" })
    .send(stream);
}
