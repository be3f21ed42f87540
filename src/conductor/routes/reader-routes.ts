import type { FastifyRequest } from "fastify";
import { type Json, parseJson } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { ReaderCalls } from "../../service/dialect-api.ts";
import type { Asking } from "../../service/readers/readers.ts";
import type { ConductorDialect } from "../dialect.ts";
import { scriptExecutors } from "../executors/scripts.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { BULK_ROUTES } from "./bulk.ts";
import { ApiCall, type Handler, NO_CONTENT, type Routes } from "./call.ts";
import { EVENT_ROUTES } from "./events.ts";
import { hereOrInReader, inReader, type SentRequest } from "./large-reads.ts";
import { METADATA_ROUTES } from "./metadata.ts";
import { QUEUE_ROUTES } from "./queues.ts";
import { SCHEDULE_ROUTES } from "./schedules.ts";
import { SEARCH_ROUTES } from "./search.ts";
import { TASK_ROUTES } from "./tasks.ts";
import { MAX_TEST_SECONDS, testingRoutes } from "./testing.ts";
import { answerWait, WAIT_ANSWER } from "./waiting.ts";
import { WORKFLOW_READ_ROUTES } from "./workflow-reads.ts";
import { WORKFLOW_ROUTES } from "./workflows.ts";

const ALWAYS: Record<string, Asking> = {
  "POST /workflow/test": { kind: "tests", extraMs: MAX_TEST_SECONDS * 1000 },
  "GET /scheduler/search/executions": { kind: "searches" },
};

function only(routes: Routes, pattern: RegExp): Routes {
  return Object.fromEntries(Object.entries(routes).filter(([route]) => pattern.test(route)));
}

/** These store nothing, and use nothing that only the server knows. */
const READER_ROUTES: Record<string, Handler> = {
  ...WORKFLOW_READ_ROUTES,
  ...SEARCH_ROUTES,
  ...only({ ...WORKFLOW_ROUTES, ...TASK_ROUTES, ...METADATA_ROUTES, ...EVENT_ROUTES }, /^GET /),
  ...only(QUEUE_ROUTES, /^GET (?!.*polldata)/),
  ...only(BULK_ROUTES, /search$/),
  ...only(SCHEDULE_ROUTES, /schedules$|search/),
  [WAIT_ANSWER]: answerWait,
};

/** The same routes, of which those that can be large use a reader. */
export function withReaders(routes: Routes): Routes {
  const wrapped = Object.entries(routes).map(([route, handle]) => {
    const asking = ALWAYS[route];
    if (asking) return [route, inReader(route, handle, asking)];
    return [route, READER_ROUTES[route] === handle ? hereOrInReader(route, handle) : handle];
  });
  return Object.fromEntries(wrapped);
}

/** The reader's side. */
export function readerCalls(limits: Limits): ReaderCalls {
  const scripts = new Map(Object.entries(scriptExecutors(limits)));
  const routes: Record<string, Handler> = { ...READER_ROUTES, ...testingRoutes(scripts) };
  const calls: ReaderCalls = {};
  for (const [route, handle] of Object.entries(routes)) {
    calls[route] = async (needs, principal, request: SentRequest) => {
      const conductor = needs.definitions.dialect(CONDUCTOR) as ConductorDialect;
      const json = (): Json => parseJson(request.body as string);
      const result = await handle(new ApiCall({ ...request, principal } as FastifyRequest, conductor, json));
      return result === NO_CONTENT ? undefined : result;
    };
  }
  return calls;
}
