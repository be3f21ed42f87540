import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactElement } from "react";
import type { Plan } from "../../../src/service/runs/dry-run.ts";
import { call } from "../../api/client.ts";
import { Loaded } from "../../ui/feedback.tsx";
import { describePlan } from "./plan-words.ts";

/** Asks what a request would do, and changes nothing. */
export function usePlan(url: string, body: object): UseQueryResult<Plan> {
  return useQuery({
    queryKey: ["plan", url, body],
    queryFn: ({ signal }) => call<Plan>("POST", url, { ...body, dryRun: true }, signal),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}

export function PlanView({ query }: { query: UseQueryResult<Plan> }): ReactElement {
  return <Loaded query={query}>{(plan) => <PlanLines plan={plan} />}</Loaded>;
}

function PlanLines({ plan }: { plan: Plan }): ReactElement {
  const lines = describePlan(plan);
  return (
    <section className="plan" aria-label="What will happen">
      <h3>What will happen</h3>
      <dl className="run-facts">
        {lines.map(([verb, what]) => (
          <div key={verb}>
            <dt>{verb}</dt>
            <dd>{what}</dd>
          </div>
        ))}
      </dl>
      {plan.otherRuns && (
        <p>{plan.otherRuns === 1 ? "1 run" : `${plan.otherRuns} runs`} that it started will be canceled.</p>
      )}
      {lines.length === 0 && !plan.otherRuns && <p>No task will stop or begin.</p>}
    </section>
  );
}
