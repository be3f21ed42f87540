import { enqueue } from "../../engine/kinds/queued.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { member } from "../../expressions/json.ts";
import { javaText } from "../paths/java-text.ts";
import { extraOf } from "../rows/extra.ts";
import { type Site, type Surroundings, setState, type TaskType } from "../rows/node.ts";
import { lockOf, rateOf } from "../rows/policies.ts";

const ACTIVE_POLLER_MS = 10_000;

export function queueName(taskType: string, domain: string | undefined): string {
  return domain ? `${domain}:${taskType}` : taskType;
}

/** The first listed domain that a worker has polled lately, else the last. */
function chooseDomain(turn: Turn, taskType: string, surroundings: Surroundings): string | undefined {
  const { taskToDomain } = extraOf(turn.head);
  const listed = member(taskToDomain, taskType) ?? member(taskToDomain, "*");
  if (typeof listed !== "string") return undefined;
  const domains = listed.split(",").map((name) => (/^\s*(NO_DOMAIN)?\s*$/i.test(name) ? undefined : name.trim()));
  const isActive = (domain: string | undefined): boolean =>
    domain !== undefined && (surroundings.lastPolledAt(taskType, domain) ?? 0) > turn.nowMs - ACTIVE_POLLER_MS;
  return domains.find(isActive) ?? domains.at(-1);
}

function route(turn: Turn, attempt: Attempt, taskType: string, { task, surroundings }: Site): void {
  attempt.lock = lockOf(task.taskDefinition);
  attempt.rate = rateOf(task.taskDefinition);
  const domain = chooseDomain(turn, taskType, surroundings);
  attempt.queue = queueName(taskType, domain);
  if (domain) setState(attempt, { domain });
}

/** SIMPLE, and every type that Baton does not run itself: that one is queued under the type's name. */
export const WORKER: TaskType = {
  usesTemplate: true,
  delays: true,
  compile: (site) => ({
    prepare: (turn, attempt) =>
      route(turn, attempt, site.task.type === "SIMPLE" ? site.task.name : site.task.type, site),
    enter: enqueue,
  }),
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
      prepare(turn, attempt) {
        const taskType = javaText(member(attempt.input, key) ?? null);
        setState(attempt, { taskType });
        route(turn, attempt, taskType, site);
      },
      enter: enqueue,
    };
  },
};
