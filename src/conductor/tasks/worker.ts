import type { Hook, Kind, StepContext } from "../../engine/kind.ts";
import { workerKind } from "../../engine/kinds/queued.ts";
import { member } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { extraOf } from "../rows/extra.ts";
import type { Site, Surroundings, TaskType } from "../rows/node.ts";
import { lockOf, rateOf } from "../rows/policies.ts";
import { ROW_STATE } from "../rows/row-state.ts";

const ACTIVE_POLLER_MS = 10_000;

export function queueName(taskType: string, domain: string | undefined): string {
  return domain ? `${domain}:${taskType}` : taskType;
}

/** The first listed domain that a worker has polled lately, else the last. */
function chooseDomain(step: StepContext, taskType: string, surroundings: Surroundings): string | undefined {
  const { taskToDomain } = extraOf(step.head);
  const listed = member(taskToDomain, taskType) ?? member(taskToDomain, "*");
  if (typeof listed !== "string") return undefined;
  const domains = listed.split(",").map((name) => (/^\s*(NO_DOMAIN)?\s*$/i.test(name) ? undefined : name.trim()));
  const isActive = (domain: string | undefined): boolean =>
    domain !== undefined && (surroundings.lastPolledAt(taskType, domain) ?? 0) > step.nowMs - ACTIVE_POLLER_MS;
  return domains.find(isActive) ?? domains.at(-1);
}

function queued({ task, surroundings }: Site, typeOf: Hook<string>): Kind {
  return workerKind((step, attempt) => {
    const taskType = typeOf(step, attempt);
    const domain = chooseDomain(step, taskType, surroundings);
    if (domain) ROW_STATE.set(step, attempt, { domain });
    step.update(attempt, { lock: lockOf(task.taskDefinition) });
    return { queue: queueName(taskType, domain), rate: rateOf(task.taskDefinition) };
  });
}

/** SIMPLE, and every type that Baton does not run itself: that one is queued under the type's name. */
export const WORKER: TaskType = {
  usesTemplate: true,
  delays: true,
  compile: (site) => queued(site, () => (site.task.type === "SIMPLE" ? site.task.name : site.task.type)),
};

export const DYNAMIC: TaskType = {
  ...WORKER,
  compile(site) {
    const key = site.task.dynamicTaskNameParam ?? "";
    return {
      input(roots) {
        const input = site.parameters(roots);
        if ((member(input, key) ?? null) === null)
          throw new Error(`Cannot map a dynamic task: its input has no ${key}`);
        return input;
      },
      ...queued(site, (step, attempt) => {
        const taskType = javaText(member(attempt.input, key) ?? null);
        ROW_STATE.set(step, attempt, { taskType });
        return taskType;
      }),
    };
  },
};
