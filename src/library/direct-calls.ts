import { ADMIN } from "../access/keys.ts";
import type { Principal } from "../access/principal.ts";
import type { AnswerOf, Ask, CommonRoute } from "../client/routes.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import { payloadProblem } from "../expressions/limits.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { Refusal } from "../runtime/refusal.ts";
import { type Bound, perform } from "../server/api.ts";
import { ROUTES } from "../server/routes/table.ts";
import { Printed } from "../service/readers/printed.ts";
import { read } from "../service/request.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Logger } from "./types.ts";

const CALLER: Principal = { ...ADMIN, hasKey: true };

/** Calls the operations as an admin, with the same checks as a request over HTTP gets. */
export function directCalls(needs: FlowNeeds, log: Logger): Ask<CommonRoute> {
  return async (at, request, signal) => {
    const operation: Bound<FlowNeeds> = ROUTES[at];
    // Stored values must be what JSON gives, and a schema reads a query's numbers from text.
    const given = at.startsWith("P")
      ? parseJson(stringifyJson(request))
      : Object.fromEntries(
          Object.entries(request).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
        );
    const problem = at === "POST /v1/work" ? undefined : payloadProblem("The request", given, needs.limits);
    if (problem) throw new Refusal("invalid", problem);
    const isGone = (): boolean => signal?.aborted === true;
    try {
      const answer = await perform(needs, at, operation, CALLER, read(operation.request, given), isGone);
      return (answer instanceof Printed ? await answer.parse() : answer) as AnswerOf<typeof at>;
    } catch (error) {
      needs.runs.outages.noteFailure(error);
      if (error instanceof Refusal || error instanceof StoreUnavailable || isGone()) throw error;
      log.error(error);
      throw new Refusal("unavailable", "Baton failed. Its log has the cause.");
    }
  };
}
