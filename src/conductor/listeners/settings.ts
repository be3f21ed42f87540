// What Conductor has in its server's properties, Baton reads from a secret for each listener.
import { z } from "zod";
import { tryParseJson } from "../../expressions/json.ts";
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

/** A secret is a JSON map, or else the value of its main key. The errors quote none of it. */
function reader<Shape extends z.ZodType>(shape: Shape, main: string): (secret: string) => z.output<Shape> {
  return (secret) => {
    const text = secret.trim();
    const given = text.startsWith("{") ? tryParseJson(text) : { [main]: text };
    if (given === undefined) throw new Error("Its secret is not valid JSON");
    const { data, error } = shape.safeParse(given);
    if (!error) return data;
    const problems = error.issues.map(({ path, message }) => [...path.slice(0, 1), message].join(": "));
    throw new Error(`Its secret is not valid. ${problems.join(". ")}`);
  };
}

export type HttpSettings = z.output<ReturnType<typeof httpShape>>;

export const readWorkflowSettings = reader(httpShape(WORKFLOW_STATUSES, ["COMPLETED", "TERMINATED"]), "url");

export const readTaskSettings = reader(httpShape(TASK_STATUSES, ["SCHEDULED"]), "url");

export const readKafkaSettings = reader(
  z.strictObject({
    defaultTopic: name.default("workflow-status-events"),
    eventTopics: z.partialRecord(z.enum(WORKFLOW_EVENTS), name).default({}),
  }),
  "defaultTopic",
);

export const readQueueSettings = reader(
  z.strictObject({
    successQueue: name.default("_callbackSuccessQueue"),
    failureQueue: name.default("_callbackFailureQueue"),
    finalizeQueue: name.default("_callbackFinalizeQueue"),
  }),
  "successQueue",
);

export const readSinkSettings = reader(z.strictObject({ prefix: z.string().default("") }), "prefix");
