import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactElement, ReactNode } from "react";
import type { Plan } from "../../../src/server/dry-run.ts";
import { call } from "../../api/client.ts";
import { Loaded } from "../../ui/feedback.tsx";

const TASKS_SHOWN = 12;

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
  return (
    <Loaded query={query}>
      {({ stops, runs, frees }) => (
        <section className="plan" aria-label="What will happen">
          <h3>What will happen</h3>
          <dl className="run-facts">
            <Line title="Stops" names={namesOf(stops)} />
            <Line title="Runs" names={namesOf(runs)} />
            <Line title="Frees" names={frees.map((lock) => `the lock ${lock}`)} />
          </dl>
          {stops.length + runs.length + frees.length === 0 && <p>No task will stop or begin.</p>}
        </section>
      )}
    </Loaded>
  );
}

/** A task's many items make one name. */
function namesOf(tasks: Plan["runs"]): string[] {
  const items = new Map<string, (number | null)[]>();
  for (const { task, item, cleanup, child } of tasks) {
    const name = `${task}${cleanup ? " (cleanup)" : ""}${child ? " (and its called run)" : ""}`;
    if (!items.get(name)?.push(item)) items.set(name, [item]);
  }
  return Array.from(items, ([name, { length, 0: item }]) => {
    if (length > 1) return `${name} ×${length.toLocaleString("en")}`;
    return item === null ? name : `${name} (item ${item})`;
  });
}

function Line({ title, names }: { title: string; names: string[] }): ReactNode {
  const more = names.length > TASKS_SHOWN ? ` and ${names.length - TASKS_SHOWN} more` : "";
  return (
    names.length > 0 && (
      <div>
        <dt>{title}</dt>
        <dd>{names.slice(0, TASKS_SHOWN).join(", ") + more}</dd>
      </div>
    )
  );
}
