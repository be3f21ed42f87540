import { itemsOf } from "../../engine/kinds/containers.ts";
import type { Attempt } from "../../engine/run.ts";
import { isCalledRun } from "../../engine/undo-state.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import type { Answer } from "../../service/runs/rehearsal.ts";
import type { Command } from "../commands.ts";
import { itemPathOf } from "../control/control.ts";
import type { FlowGraph, Task } from "../model.ts";
import { askedQueue } from "../values/group-agent.ts";
import { isHalf } from "../verbs/copy.ts";
import { withFiles } from "./files.ts";
import { indexKey, itemKey, type Mock, type Mocks, usualMock } from "./mocks.ts";
import { asAnswer } from "./model-mock.ts";

/** Stands in for the world in one case. Each item goes through a task's list by itself, and the last mock repeats. */
export class StandIn {
  private readonly answered = new Set<string>();
  private readonly cursors = new Map<Mock[], Map<string, { at: number; used: number }>>();

  constructor(private readonly mocks: Mocks) {}

  isMocked(live: RunSnapshot, attempt: Attempt): boolean {
    return this.listFor(live, attempt) !== undefined;
  }

  answer(live: RunSnapshot, attempt: Attempt): Answer {
    const { seq, status, job } = attempt;
    const id = `${live.run.head.id} ${seq}`;
    if ((status !== "queued" && status !== "running") || attempt.cleaning || this.answered.has(id)) return [];
    // A copy is mocked as a whole, and a called run undoes itself.
    if (isHalf(attempt) || isCalledRun(attempt)) return [];
    this.answered.add(id);
    const found = this.listFor(live, attempt);
    if (!found && (job ?? taskOf(live, attempt).halves) === undefined) return [];
    const mock = found ? this.next(found.list, found.place) : usualMock(taskOf(live, attempt));
    const begins = job && mock && !mock.staysQueued && (taskOf(live, attempt).undo ?? askedQueue(attempt));
    return [...(begins ? beginning(attempt) : []), ...this.ending(taskOf(live, attempt), attempt, mock)];
  }

  private ending(task: Task, attempt: Attempt, mock: Mock | undefined): Answer {
    const { seq, child } = attempt;
    if (!mock?.outcome) return [];
    const { answer, takesMs: afterMs } = mock;
    const outcome = withFiles(asAnswer(task, attempt.input, mock.outcome), attempt, mock.files);
    if (answer) {
      const command = { op: "answer", attempt: seq, answer } satisfies Command;
      return [{ afterMs, event: { type: "control", command } }];
    }
    if (child) return [{ afterMs, event: { type: "childEnded", attempt: seq, child, outcome } }];
    return [{ afterMs, event: { type: "report", attempt: seq, outcome } }];
  }

  private listFor(live: RunSnapshot, attempt: Attempt): { list: Mock[]; place: string } | undefined {
    const lists = this.mocks.get(taskOf(live, attempt));
    if (!lists) return undefined;
    const path = itemPathOf(live.run, live.graph as FlowGraph, attempt);
    const indexes = path.map(([, index]) => index);
    const items = path.map(([each, index]) => itemsOf(live.run.attempt(each) as Attempt)[index] ?? null);
    const keys = items.flatMap((item, depth) => [indexKey(indexes.slice(depth)), itemKey(item)]);
    const list = lists.get(keys.find((key) => lists.has(key)) ?? "");
    return list && { list, place: indexes.join() };
  }

  private next(list: Mock[], place: string): Mock | undefined {
    const cursors = this.cursors.get(list) ?? new Map<string, { at: number; used: number }>();
    const { at, used } = cursors.get(place) ?? { at: 0, used: 0 };
    const isSpent = used + 1 === list[at]?.times && at + 1 < list.length;
    this.cursors.set(list, cursors.set(place, isSpent ? { at: at + 1, used: 0 } : { at, used: used + 1 }));
    return list[at];
  }
}

/**
 * Only work that has begun is undone, or chooses its group's agent. It is given back at once, so that a slow mock has no
 * lease to run out.
 */
function beginning({ seq: attempt }: Attempt): Answer {
  return [
    { afterMs: 0, event: { type: "claim", attempt, server: "test" } },
    { afterMs: 0, event: { type: "release", attempt, delayMs: 0 } },
  ];
}

function taskOf({ graph, run }: RunSnapshot, attempt: Attempt): Task {
  return (graph as FlowGraph).taskOf(attempt, run);
}
