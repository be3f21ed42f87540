import { ADMIN } from "../access/keys.ts";
import type { Principal } from "../access/principal.ts";
import { demandNamespace } from "../catalog/namespaces.ts";
import type { AnswerOf, Ask, CommonRoute } from "../client/routes.ts";
import { type Json, stringifyJson } from "../expressions/json.ts";
import { isLongJson, OverLimit, readJson, readJsonAtOnce } from "../expressions/read-json.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { Refusal } from "../runtime/refusal.ts";
import { type Bound, perform } from "../server/perform.ts";
import { AGENT_ROUTES, ROUTES, TRIGGER_ROUTES } from "../server/routes/table.ts";
import type { Leases } from "../service/agents/leases.ts";
import { Printed } from "../service/readers/held-answers.ts";
import { read } from "../service/request.ts";
import { OUTPUT_LEVEL } from "../service/workers/work.ts";
import { StoreUnavailable } from "../store/faults.ts";
import type { Logger } from "./types.ts";

const SUBJECT = "The request";
const OPERATIONS = { ...ROUTES, ...TRIGGER_ROUTES, ...AGENT_ROUTES };

type Parts = FlowNeeds & { leases: Leases };

export function adminIn({ namespace }: FlowNeeds): Principal {
  return { ...ADMIN, namespace, namespaces: "all", hasKey: true };
}

/** Calls the operations with the same checks as a request over HTTP gets. */
export function directCalls(needs: Parts, caller: Principal, log: Logger): Ask<CommonRoute> {
  return async (at, request, signal) => {
    demandNamespace(needs.catalog);
    const operation: Bound<Parts> = OPERATIONS[at];
    // Stored values must be what JSON gives, and a schema reads a query's numbers from text.
    const sent = at.startsWith("P")
      ? request
      : Object.fromEntries(
          Object.entries(request)
            .filter(([, value]) => value !== undefined)
            .map(([name, value]) => [name, Array.isArray(value) ? value.map(String) : String(value)]),
        );
    const [text, payloadLevel] = [stringifyJson(sent), at === "POST /v1/work" ? OUTPUT_LEVEL : 0];
    let given: Json;
    try {
      given = isLongJson(text)
        ? await readJson(text, SUBJECT, needs.limits, { payloadLevel })
        : readJsonAtOnce(text, SUBJECT, needs.limits, payloadLevel);
    } catch (error) {
      throw error instanceof OverLimit ? new Refusal("invalid", error.message) : error;
    }
    const isGone = (): boolean => signal?.aborted === true;
    try {
      const answer = await perform(needs, at, operation, caller, read(operation.request, given), isGone);
      return (answer instanceof Printed ? await answer.parse() : answer) as AnswerOf<typeof at>;
    } catch (error) {
      needs.runs.outages.noteFailure(error);
      if (error instanceof Refusal || error instanceof StoreUnavailable || isGone()) throw error;
      log.error(error);
      throw new Refusal("unavailable", "Baton failed. Its log has the cause.");
    }
  };
}
