import { parseAttemptId } from "../../engine/ids.ts";
import type { Launch } from "../../engine/run.ts";
import { type Json, type JsonObject, member } from "../../expressions/json.ts";
import type { Change } from "../../runtime/change.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Launcher } from "../launcher.ts";
import { javaText } from "../paths/java-text.ts";
import { compileParameters, rootsIn } from "../paths/parameters.ts";
import { eventFor } from "../report.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import { openRow } from "../rows/open-rows.ts";
import { asMap, Rows } from "../rows/rows.ts";
import { readStartRequest } from "../schemas/requests.ts";
import { setVariables } from "../variables.ts";
import type { Action } from "./handler.ts";

/** What an EVENT task sends. */
export type Notice = { event: string; payload: JsonObject; messageId: string };

/** An event, as one action sees it. */
export interface Occasion extends Omit<Notice, "payload"> {
  payload: Json;
  conductor: Launcher;
}

/** A run to start, or a change to a workflow that is going. */
export type Plan = { launch: Launch } | { run: string; change(live: RunSnapshot): Change };

/** Throws if the action cannot be carried out, and so may the plan's change. */
export async function planOf(action: Action, occasion: Occasion): Promise<Plan> {
  const details = <Kind extends Action["action"]>(kind: Kind): NonNullable<Action[Kind]> => {
    const given = action[kind];
    if (!given) throw new Refusal("invalid", `It has no ${kind}`);
    return given;
  };
  switch (action.action) {
    case "start_workflow":
      return startWorkflow(details("start_workflow"), occasion);
    case "complete_task":
      return endTask(details("complete_task"), "COMPLETED", occasion);
    case "fail_task":
      return endTask(details("fail_task"), "FAILED", occasion);
    case "terminate_workflow":
      return terminate(details("terminate_workflow"), occasion);
    case "update_workflow_variables":
      return updateVariables(details("update_workflow_variables"), occasion);
    case "start_agent":
      throw new Refusal("invalid", "Baton has no AI agents");
  }
}

/** In an action, `${...}` reads the event's payload. */
function resolve(parameters: JsonObject, { payload, conductor }: Occasion): JsonObject {
  return compileParameters(parameters)(rootsIn(payload, conductor.needs.limits));
}

function textOf(value: Json | undefined): string | undefined {
  return javaText(value ?? "") || undefined;
}

function marks({ messageId, event }: Occasion): JsonObject {
  return { "conductor.event.messageId": messageId, "conductor.event.name": event };
}

async function startWorkflow(details: NonNullable<Action["start_workflow"]>, occasion: Occasion): Promise<Plan> {
  const { conductor, payload, event } = occasion;
  const { correlationId = null, input } = resolve(
    { correlationId: details.correlationId ?? null, input: details.input },
    occasion,
  );
  const request = readStartRequest({
    name: details.name ?? null,
    version: details.version ?? null,
    correlationId: textOf(correlationId) ?? null,
    input: { ...asMap(input), ...marks(occasion) },
    taskToDomain: details.taskToDomain ?? member(payload, "taskToDomain") ?? null,
  });
  const launch = await conductor.launchOf(request);
  return { launch: { ...launch, extra: { ...launch.extra, event } } };
}

export function noWorkflow(id: string | undefined): Refusal {
  return new Refusal("missing", `There is no workflow ${id?.slice(0, 200) ?? null} that this handler may change`);
}

function change(run: string | undefined, decide: (live: RunSnapshot) => Change): Plan {
  // It may be any text of a message.
  if (!run || !/^[\da-f-]{36}$/.test(run)) throw noWorkflow(run);
  return {
    run,
    change(live) {
      if (live.run.head.dialect !== CONDUCTOR) throw noWorkflow(run);
      return decide(live);
    },
  };
}

function endTask(
  details: NonNullable<Action["complete_task"]>,
  status: "COMPLETED" | "FAILED",
  occasion: Occasion,
): Plan {
  const { workflowId = null, taskId = null, taskRefName = null, reasonForIncompletion = null } = details;
  const given = resolve({ workflowId, taskId, taskRefName, reasonForIncompletion, ...details.output }, occasion);
  const [id, ref] = [textOf(given.taskId), textOf(given.taskRefName)];
  const byId = id === undefined ? undefined : parseAttemptId(id);
  const missing = new Refusal("missing", `There is no unfinished task ${id ?? ref ?? null}`);
  if (id !== undefined && !byId) throw missing;
  return change(byId?.run ?? textOf(given.workflowId), (live) => {
    const row = byId ? live.run.attempt(byId.attempt) : openRow(new Rows(live.graph, live.run), ref ?? "");
    if (!row) throw missing;
    const report = {
      status,
      outputData: { ...given, ...marks(occasion) },
      reasonForIncompletion: status === "FAILED" ? textOf(given.reasonForIncompletion) : row.error,
      workerId: row.worker,
    };
    return { event: eventFor(live, row, report) };
  });
}

function terminate(details: NonNullable<Action["terminate_workflow"]>, occasion: Occasion): Plan {
  const { workflowId, terminationReason } = resolve(details, occasion);
  return change(textOf(workflowId), () => ({ event: { type: "cancel", reason: textOf(terminationReason) } }));
}

function updateVariables(details: NonNullable<Action["update_workflow_variables"]>, occasion: Occasion): Plan {
  const { workflowId, variables } = resolve(details, occasion);
  return change(textOf(workflowId), (live) => {
    const changes = Object.entries(asMap(variables)).map(([name, value]) => {
      const before = member(live.run.head.vars, name);
      return [name, details.appendArray && Array.isArray(before) ? before.concat(value) : value];
    });
    return setVariables(live, Object.fromEntries(changes));
  });
}
