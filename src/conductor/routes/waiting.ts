import { randomUUID } from "node:crypto";
import { type Caller, hasEnded } from "../../engine/run.ts";
import { isObject, member } from "../../expressions/json.ts";
import { firstBlocking, untilBlocked } from "../blocking.ts";
import { checkStart } from "../check.ts";
import { workflowStatus } from "../rows/rows.ts";
import { model, oneOf, payload, readShape } from "../schemas/fields.ts";
import { taskRunView, workflowRunView } from "../views/answers.ts";
import type { ApiCall, Routes } from "./call.ts";
import { reading } from "./editing.ts";
import { readAfter } from "./large-reads.ts";
import { settle, shownTask, viewOf, withWorkflow } from "./lookup.ts";
import { start } from "./workflows.ts";

const DEFAULT_WAIT_SECONDS = 10;
/** A longer wait is answered at this point as one that ran out of time. */
const MAX_WAIT_MS = 600_000;

const strategyShape = model({
  returnStrategy: oneOf("TARGET_WORKFLOW", "BLOCKING_WORKFLOW", "BLOCKING_TASK", "BLOCKING_TASK_INPUT").optional(),
});

export const WAIT_ANSWER = "the answer to a wait";

type Outcome = { id: string; blocking: Caller | undefined; returnStrategy: string; requestId: string };

/** Reads how the call wants its answer, so that a mistake is refused before anything is done. Gives what then waits. */
export function waiter(call: ApiCall, timeoutMs: number, refs: ReadonlySet<string>): (id: string) => Promise<unknown> {
  const { needs } = call.conductor;
  const { returnStrategy = "TARGET_WORKFLOW" } = readShape(strategyShape, call.request.query);
  const requestId = call.text("requestId") ?? randomUUID();

  return (id) =>
    call.whileConnected(async (gone) => {
      const noticed = await untilBlocked(needs, { id, refs, timeoutMs: Math.min(timeoutMs, MAX_WAIT_MS), gone });
      if (gone.aborted) return undefined;
      if (noticed) await settle(call, await withWorkflow(call, noticed.run, (live) => live));
      const blocking = noticed && ((await firstBlocking(needs, id, refs)) ?? noticed);
      const outcome: Outcome = {
        id,
        blocking: blocking && { run: blocking.run, attempt: blocking.attempt },
        returnStrategy,
        requestId,
      };
      return readAfter(call, WAIT_ANSWER, answerWait, outcome);
    });
}

export async function answerWait(call: ApiCall): Promise<unknown> {
  const { id, blocking, returnStrategy, requestId } = call.request.params as Outcome;
  const { about, own } = await withWorkflow(call, id, (live) => ({
    about: {
      targetWorkflowId: id,
      targetWorkflowStatus: workflowStatus(live.run.head),
      requestId,
      signalTimeout: !blocking && !hasEnded(live.run.head.status),
    },
    own: workflowRunView(viewOf(live, true)),
  }));
  const wantsTask = returnStrategy.startsWith("BLOCKING_TASK");
  const other =
    blocking &&
    returnStrategy !== "TARGET_WORKFLOW" &&
    (await withWorkflow(call, blocking.run, (live) => {
      const row = live.run.attempt(blocking.attempt);
      return wantsTask ? row && taskRunView(shownTask(live, row)) : workflowRunView(viewOf(live, true));
    }));
  // With no task to give, Conductor fails. The workflow is given instead, and labelled as what it is.
  return { responseType: wantsTask && !other ? "TARGET_WORKFLOW" : returnStrategy, ...about, ...(other || own) };
}

export const EXECUTE_ROUTES: Routes = {
  "POST /workflow/execute/:name/:version": reading(async (call) => {
    const timeoutMs = (call.integer("waitForSeconds") || DEFAULT_WAIT_SECONDS) * 1000;
    const wait = waiter(call, timeoutMs, new Set(call.list("waitUntilTaskRef")));
    const request = await checkStart(
      { ...readShape(payload, call.json()), name: call.segment("name"), version: call.integer("version") || null },
      call.conductor.surroundings,
    );
    if (request.workflowDef) {
      const marks = member(request.input, "_systemMetadata");
      request.input = { ...request.input, _systemMetadata: { ...(isObject(marks) && marks), dynamic: true } };
    }
    return wait(await start(call, request));
  }),
};
