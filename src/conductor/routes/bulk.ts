import { stringifyJson } from "../../expressions/json.ts";
import { describeError } from "../../service/http-exchange.ts";
import { extraOf } from "../rows/extra.ts";
import { readShape, texts } from "../schemas/fields.ts";
import { Invalid } from "../schemas/invalid.ts";
import type { ApiCall, Handler, Pieces, Routes } from "./call.ts";
import { OPERATIONS } from "./control.ts";
import { jsonList } from "./listing.ts";
import { viewOf, withWorkflow } from "./lookup.ts";

const MAX_IDS = 1000;
/** These share their commits, and are in memory together. */
const IDS_AT_ONCE = 16;

function idsOf(call: ApiCall): string[] {
  const ids = call.jsonList();
  const refusal = (message: string): Invalid => new Invalid([{ path: "workflowIds", message }]);
  if (ids.length === 0) throw refusal("WorkflowIds list cannot be null.");
  if (ids.length > MAX_IDS)
    throw refusal(`Cannot process more than ${MAX_IDS} workflows. Please use multiple requests.`);
  return readShape(texts, ids);
}

/** Why each workflow failed. A fault of Baton's own is not one workflow's, and fails the call. */
class Failures extends Map<string, string> {
  note(id: string, error: unknown): undefined {
    const { status, message } = describeError(error);
    if (status === 500) throw error;
    this.set(id, message);
  }
}

/** As on Conductor, each operation is tried and reported by itself, so with two an id may be listed twice. */
function bulk(...operations: ((call: ApiCall, id: string) => Promise<void>)[]): Handler {
  return async (call) => {
    const [ids, failures] = [idsOf(call), new Failures()];
    async function operate(id: string): Promise<string[]> {
      const successes: string[] = [];
      for (const operation of operations) {
        await operation(call, id).then(
          () => successes.push(id),
          (error: unknown) => failures.note(id, error),
        );
      }
      return successes;
    }
    const successes: string[][] = [];
    for (let at = 0; at < ids.length; at += IDS_AT_ONCE)
      successes.push(...(await Promise.all(ids.slice(at, at + IDS_AT_ONCE).map(operate))));
    return { bulkErrorResults: Object.fromEntries(failures), bulkSuccessfulResults: successes.flat() };
  };
}

export const BULK_ROUTES: Routes = {
  "PUT /workflow/bulk/pause": bulk(OPERATIONS.pause),
  "PUT /workflow/bulk/resume": bulk(OPERATIONS.resume),
  "POST /workflow/bulk/restart": bulk(OPERATIONS.restart),
  "POST /workflow/bulk/retry": bulk(OPERATIONS.retry),
  "POST /workflow/bulk/terminate": bulk(OPERATIONS.terminate),
  "DELETE /workflow/bulk/remove": bulk(OPERATIONS.remove),
  "DELETE /workflow/bulk/terminate-remove": bulk(OPERATIONS.terminate, OPERATIONS.remove),
  "POST /workflow/bulk/search": async (call) => readAll(call, idsOf(call), call.flag("includeTasks", true)),
};

async function* readAll(call: ApiCall, ids: string[], includeTasks: boolean): Pieces {
  const failures = new Failures();
  async function* workflows(): Pieces {
    for (const id of ids) {
      const text = await withWorkflow(call, id, (live) => {
        const workflow = viewOf(live, includeTasks);
        // Conductor answers with its internal model here, which has these two as well.
        const { failedTaskId } = extraOf(live.run.head);
        return stringifyJson({ ...workflow, updatedTime: workflow.updateTime, failedTaskId });
      }).catch((error: unknown) => failures.note(id, error));
      if (text) yield text;
    }
  }
  yield '{"bulkSuccessfulResults":';
  yield* jsonList(workflows());
  yield `,"bulkErrorResults":${JSON.stringify(Object.fromEntries(failures))}}`;
}
