// What Conductor has in its server's properties, Baton reads from a secret for each listener.
import { z } from "zod";
import { secretReader } from "../secret-settings.ts";
import { WORKFLOW_EVENTS } from "./changes.ts";

const ENDS = ["COMPLETED", "FAILED", "TIMED_OUT"];
const WORKFLOW_STATUSES = [
  ...["RUNNING", "PAUSED", "RESUMED", "RETRIED", "RESTARTED", "RERAN"],
  ...[...ENDS, "TERMINATED", "FINALIZED"],
];
const TASK_STATUSES = [
  ...["SCHEDULED", "IN_PROGRESS", "CANCELED", "SKIPPED"],
  ...[...ENDS, "COMPLETED_WITH_ERRORS", "FAILED_WITH_TERMINAL_ERROR"],
];

const name = z.string().min(1);

function httpShape(known: string[], usual: string[]) {
  return z.strictObject({
    url: z.url({ protocol: /^https?$/ }),
    statuses: z.array(z.enum(known)).default(usual),
    headers: z.record(z.string(), z.string()).default({}),
  });
}

export type HttpSettings = z.output<ReturnType<typeof httpShape>>;

export const readWorkflowSettings = secretReader(httpShape(WORKFLOW_STATUSES, ["COMPLETED", "TERMINATED"]), "url");

export const readTaskSettings = secretReader(httpShape(TASK_STATUSES, ["SCHEDULED"]), "url");

export const readKafkaSettings = secretReader(
  z.strictObject({
    defaultTopic: name.default("workflow-status-events"),
    eventTopics: z.partialRecord(z.enum(WORKFLOW_EVENTS), name).default({}),
  }),
  "defaultTopic",
);

export const readQueueSettings = secretReader(
  z.strictObject({
    successQueue: name.default("_callbackSuccessQueue"),
    failureQueue: name.default("_callbackFailureQueue"),
    finalizeQueue: name.default("_callbackFinalizeQueue"),
  }),
  "successQueue",
);

export const readSinkSettings = secretReader(z.strictObject({ prefix: z.string().default("") }), "prefix");
