import type { FastifyRequest } from "fastify";
import * as z from "zod";
import { Keys } from "../../access/keys.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import { read, WHOLE_NUMBER } from "../../service/request.ts";
import { findRun, readExistingRun } from "../../service/runs/find.ts";
import { followRun } from "../../service/runs/picture/follow.ts";
import { PICTURE_CHANGE } from "../../service/runs/picture/shape.ts";
import { attemptJson } from "../../service/runs/run-json.ts";
import { ATTEMPT, JSON_OBJECT, JSON_VALUE, MASKED } from "../../service/shapes.ts";
import type { Api } from "../api.ts";
import { EventStream } from "../event-stream.ts";
import { credentialOf } from "../gate.ts";

const WHOLE_ATTEMPT = ATTEMPT.extend({ input: JSON_VALUE.describe("As stored, so with no secret filled in") });
const RUN_DATA = z.object({ input: JSON_OBJECT, vars: JSON_OBJECT, output: JSON_VALUE, masked: MASKED });

export type WholeAttempt = z.output<typeof WHOLE_ATTEMPT>;
export type RunData = z.output<typeof RUN_DATA>;

/** A run in pieces, so that a page of one with many attempts reads only what it shows. */
export function runPictureRoutes(api: Api, runtime: Runtime): void {
  const keys = new Keys(runtime.catalog);

  /** The gate asks only once, and a stream may outlast its key. One that is not stored cannot be revoked. */
  function staysAdmitted(request: FastifyRequest): () => boolean {
    const credential = credentialOf(request) ?? "";
    if (!keys.pass(credential)) return () => true;
    return () => (keys.pass(credential)?.expiresAt ?? 0) > runtime.clock.now();
  }

  api.addStream(
    {
      at: "GET /v1/runs/:id/events",
      needs: "read",
      summary: "Streams a run's diagram and attempts, and then each change to them",
      answer: PICTURE_CHANGE,
    },
    async ({ request, reply }) => {
      const isAdmitted = staysAdmitted(request);
      const id = await readExistingRun(runtime, await findRun(runtime, request), ({ run }) => run.head.id);
      if (runtime.isClosing) throw new Refusal("unavailable", "The server is closing.");
      const stream = new EventStream(reply.hijack().raw, () => !runtime.isClosing && isAdmitted());
      // The handler can no longer answer, but it still logs a fault.
      await followRun(runtime, id, stream).catch((error) => void request.server.errorHandler(error, request, reply));
      stream.end();
    },
  );

  api.add(
    {
      at: "GET /v1/runs/:id/attempts/:n",
      needs: "read",
      summary: "Gives one attempt by its number, with its input",
      answer: WHOLE_ATTEMPT,
    },
    async ({ request, param }) => {
      const n = read(WHOLE_NUMBER, param("n"));
      return readExistingRun(runtime, await findRun(runtime, request), (live) => {
        const { run, graph } = live;
        const attempt = run.attempt(n);
        if (!attempt) throw new Refusal("missing", `The run has no attempt ${n}.`);
        const { input, output } = runtime.definitions.dialect(run.head.dialect).payloadsOf?.(live, attempt) ?? attempt;
        return { ...attemptJson(attempt, run, graph), ...shown(run.head, { input, output }) };
      });
    },
  );

  api.add(
    {
      at: "GET /v1/runs/:id/data",
      needs: "read",
      summary: "Gives a run's input, variables and output",
      answer: RUN_DATA,
    },
    async ({ request }) =>
      readExistingRun(runtime, await findRun(runtime, request), ({ run }) => {
        const { input, vars, output } = run.head;
        return shown(run.head, { input, vars, output });
      }),
  );
}
