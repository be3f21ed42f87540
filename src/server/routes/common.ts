import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { readFile } from "../../service/runs/files.ts";
import { findRun, readExistingRun } from "../../service/runs/find.ts";
import { followRun } from "../../service/runs/picture/follow.ts";
import { PICTURE_CHANGE } from "../../service/runs/picture/shape.ts";
import { uploadFile } from "../../service/uploads/uploads.ts";
import { OUTPUT_LEVEL } from "../../service/workers/work.ts";
import type { Api, Asked } from "../api.ts";
import { EventStream } from "../event-stream.ts";
import { credentialOf } from "../gate.ts";
import { departureOf, downloadHeaders, receiveFile, sendFile } from "../transfers.ts";
import { HTTP_ROUTES, ROUTES } from "./table.ts";

/** Beyond the largest payload, so that an output which is over that limit fails alone. */
const EXTRA_BODY_BYTES = 16 * 1024 * 1024;

/** The routes of operations that every server has. */
export function commonRoutes(api: Api): void {
  api.bind(ROUTES, {
    "POST /v1/runs": { status: 201 },
    "POST /v1/namespaces": { status: 201 },
    "POST /v1/keys": { status: 201 },
    "POST /v1/work": { bodyLimit: api.needs.limits.payloadBytes + EXTRA_BODY_BYTES, payloadLevel: OUTPUT_LEVEL },
  });
  api.bindOne(HTTP_ROUTES, "POST /v1/uploads", { bytes: "in", status: 201 }, (request, { principal, reply }) =>
    receiveFile(reply, (...file) => uploadFile(api.partsIn(principal.namespace), principal, request, ...file)),
  );
  api.bindOne(
    HTTP_ROUTES,
    "GET /v1/runs/:id/files/:sha256",
    { bytes: "out" },
    async (request, { principal, reply }) => {
      const file = await readFile(api.partsIn(principal.namespace), principal, request, departureOf(reply));
      await sendFile(reply, file.bytes, file.body, downloadHeaders(request.name ?? request.sha256));
      return file;
    },
  );
  api.route(
    {
      at: "GET /v1/runs/:id/events",
      needs: "read",
      summary: "Streams a run's diagram and attempts, and then each change to them",
      answer: PICTURE_CHANGE,
      isStream: true,
    },
    (asked) => streamRun(api.partsIn(asked.principal.namespace), asked),
  );
}

async function streamRun(parts: Needs, { request, reply, principal }: Asked): Promise<undefined> {
  const { keys, clock, runs } = parts;
  // The gate asks only once, and a stream may outlast its key. One that is not stored cannot be revoked.
  const credential = credentialOf(request) ?? "";
  const isStored = keys.pass(credential) !== undefined;
  const isAdmitted = (): boolean =>
    !isStored || (!principal.isRevoked?.() && (keys.pass(credential)?.expiresAt ?? 0) > clock.now());
  const id = await findRun(parts, principal, (request.params as { id: string }).id);
  // Once the stream has begun, it is too late to answer 404.
  if (!(await parts.store.runProgress(id))) await readExistingRun(parts, id, () => {});
  if (runs.isClosing) throw new Refusal("unavailable", "The server is closing.");
  const stream = new EventStream(reply.hijack().raw, () => !runs.isClosing && isAdmitted());
  // The handler can no longer answer, but it still logs a fault.
  await followRun(parts, principal, id, stream).catch(
    (error) => void request.server.errorHandler(error, request, reply),
  );
  stream.end();
}
