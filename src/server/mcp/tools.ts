// An argument that is not named here cannot be given. That keeps from an assistant all that only a person may do:
// `confirmed` in a start, and `from`, `attempt` and `latest` in a retry, any of which could lead past an approval.

import * as z from "zod";
import { parseAttemptId } from "../../engine/ids.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { getDefinition } from "../../service/definitions/definitions.ts";
import { JSON_OBJECT, JSON_VALUE, RUN_STATUS } from "../../service/shapes.ts";
import { logAnswer, readAnswer } from "./answers.ts";
import { start } from "./flow-tools.ts";
import { ask, changingTool, readingTool, type Tool } from "./tool.ts";

const text = (description: string) => z.string().optional().describe(description);
const flag = (description: string) => z.boolean().optional().describe(description);

const id = z.string().describe("The run's id, or FLOW/KEY for a run that has a key");
const flow = z.string().describe("The flow's name");
const FILTER = {
  flow: text("Only runs of the flow with this name"),
  since: text("Only at or after this date, such as 2030-01-31, or this time, such as 2030-01-31T09:00:00Z"),
  until: text("Only before this date or time"),
  text: text("Only runs with this text, or this name=value, in their input or output"),
  label: text("Only runs with this label, as name=value"),
};
const DRAFT = {
  source: z.string().describe("The flow's whole text, in YAML. The resource baton://docs/flows.md has the format"),
  from: text("The name of the saved flow that the text is an edit of, if any"),
};

export const TOOLS: Tool[] = [
  readingTool({
    name: "list_flows",
    description: "Finds the saved flows and Conductor workflows, and gives their names and descriptions.",
    at: "GET /v1/definitions",
    takes: {
      text: text("Only those with this text in their name or description"),
      limit: z.int().min(1).max(200).default(50).describe("How many at most. The answer has the total"),
      skip: z.int().min(0).optional().describe("How many to leave out first, for the next page"),
    },
    call: async (asking, { offset, skip, ...rest }) =>
      readAnswer(await ask(asking, "GET /v1/definitions", { ...rest, offset: skip }), offset),
  }),
  readingTool({
    name: "get_flow",
    description: "Gives the text of the latest version of a flow, in YAML, or of a Conductor workflow, in JSON.",
    at: "GET /v1/definitions/:flow",
    takes: { flow },
    async call({ parts, caller }, { flow, offset }) {
      const { dialect, name, version, source, files } = await getDefinition(parts, caller, { flow });
      return readAnswer({ dialect, name, version, source, files }, offset);
    },
  }),
  readingTool({
    name: "list_runs",
    description: "Finds runs, newest first, and gives the id, status and error of each.",
    at: "GET /v1/runs",
    takes: {
      ...FILTER,
      status: RUN_STATUS.optional().describe("Only runs with this status. One that waits is running"),
      limit: z.int().min(1).max(1000).default(20).describe("How many at most"),
      before: text("For the next page, the id of the last run of this one"),
    },
  }),
  readingTool({
    name: "list_failures",
    description:
      "Groups the failed runs that nobody has acknowledged by flow, task and error, the largest group first. " +
      "Each group has the id of its newest run. Begin here to learn what is broken.",
    at: "GET /v1/failures",
    takes: FILTER,
  }),
  readingTool({
    name: "get_run",
    description:
      "Gives a run's status, input, output and error, and each attempt of its tasks. It can wait for its end.",
    at: "GET /v1/runs/:id",
    takes: { id, waitMs: z.int().min(0).max(30_000).optional().describe("How many milliseconds to wait for its end") },
  }),
  readingTool({
    name: "why",
    description: "Explains why a run failed or ended, or what it is waiting for, and why it took each edge.",
    at: "GET /v1/runs/:id/why",
    takes: { id },
  }),
  readingTool({
    name: "get_logs",
    description: "Gives the end of what a run's tasks have written, where the cause of a failure usually is.",
    at: "GET /v1/runs/:id/logs",
    takes: {
      id,
      attempt: text("Only the log of the attempt with this id, which get_run gives"),
      after: z.int().min(0).optional().describe("Reads forward from this entry instead. 0 is the start of the log"),
    },
    async call(asking, { attempt, offset, ...request }) {
      const number = attempt === undefined ? undefined : parseAttemptId(attempt)?.attempt;
      if (attempt !== undefined && number === undefined)
        throw new Refusal("invalid", `${JSON.stringify(attempt)} is not an attempt's id. get_run gives those.`);
      const isEnd = request.after === undefined && offset === undefined;
      const page = isEnd ? "last" : "first";
      const found = await ask(asking, "GET /v1/runs/:id/logs", { ...request, attempt: number, page });
      return logAnswer(found, isEnd ? "end" : (offset ?? 0));
    },
  }),
  readingTool({
    name: "check_flow",
    description: "Lists the errors and warnings in a flow's text, each with its line. It saves and runs nothing.",
    at: "POST /v1/drafts/check",
    takes: DRAFT,
  }),
  readingTool({
    name: "test_flow",
    description:
      "Plays test cases through a flow's text on a virtual clock, and says which passed. Every task that would touch " +
      "the world is mocked, and succeeds unless the case says otherwise. It saves nothing.",
    at: "POST /v1/drafts/test",
    takes: {
      ...DRAFT,
      tests: z
        .string()
        .describe(
          "The cases in YAML, such as: cases: [{name: no disk, inputs: {host: a}, mocks: {copy: {error: Full}}, " +
            "expect: {status: failed}}]. The resource baton://docs/testing.md has the format",
        ),
    },
  }),
  readingTool({
    name: "dry_run_flow",
    description:
      "Plays a flow's newest recorded runs through an edited text, and says which would have gone otherwise. " +
      "It saves nothing, and touches nothing.",
    at: "POST /v1/drafts/dry-run",
    takes: { ...DRAFT, count: z.int().min(0).max(1000).default(20).describe("How many runs to play") },
  }),
  changingTool({
    name: "start_run",
    description:
      "Starts a run of a saved flow or Conductor workflow, and answers at once. get_run can wait for its end. " +
      "Only a person may fire a trigger that has confirm, or that begins past an approval.",
    at: "POST /v1/runs",
    takes: {
      flow,
      input: JSON_OBJECT.optional().describe("The flow's inputs, by name"),
      trigger: text("The manual trigger or schedule to fire, unless the flow has exactly one manual trigger"),
      once: text("Any unique text. A second start with the same one gives the first run, so it is safe to repeat"),
    },
    call: start,
  }),
  changingTool({
    name: "signal_run",
    description: "Sends a run a signal, for a task that waits for it now or later. It cannot answer an approval.",
    at: "POST /v1/runs/:id/signal",
    takes: {
      id,
      name: z.string().describe("The name of the signal, as in the flow's signal task"),
      data: JSON_VALUE.optional().describe("Any JSON, which becomes that task's output"),
      once: text("Any unique text. The run takes only one signal with it, so it is safe to repeat"),
    },
  }),
  changingTool({
    name: "cancel_run",
    description: "Cancels a run that is going. Its tasks are stopped, and its cleanup and undos run.",
    at: "POST /v1/runs/:id/cancel",
    takes: { id, reason: text("Why, for the audit and the run's history") },
  }),
  changingTool({
    name: "retry_run",
    description:
      "Sets a failed or canceled run going again from where it stopped, and keeps the work that succeeded. " +
      "An approval that was not given is asked again. Only a person can retry from another task or with a newer version.",
    at: "POST /v1/runs/:id/retry",
    takes: {
      id,
      failedItems: flag("Runs the failed items of an each again, even if the run succeeded"),
      keep: flag("Says that the tasks which ran because of the failure undid nothing. Only if a refusal asks for it"),
      undo: flag("Only tries again the undos that failed. Only if a refusal asks for it"),
    },
  }),
];
