import { basename, isAbsolute, join, resolve } from "node:path";
import { attemptId } from "../../engine/ids.ts";
import type { Evaluate, Kind, Node, StepView } from "../../engine/kind.ts";
import { togetherKind } from "../../engine/kinds/containers.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import type { Attempt, Token } from "../../engine/run.ts";
import { about, either, settings, TEXT } from "../../expressions/shapes.ts";
import type { HalfInput } from "../../tasks/copy/half.ts";
import { AGENT_NAME, onAgent } from "../../tasks/placement.ts";
import { itemFolder } from "../../tasks/run-folders.ts";
import type { Field } from "../read/field.ts";
import { atGroup, groupsAgent } from "../values/group-agent.ts";
import { asksSameHere } from "../values/request.ts";
import type { Context, Verb } from "./verb.ts";

type Place = { path: string; agent?: string };
type CopyInput = { from: Place; to: Place };

/** The receiver is last, so its output is the copy's. */
const HALVES = [
  { executor: "send", side: "from" },
  { executor: "receive", side: "to" },
] as const;

/** One of the two attempts inside a copy, named as in `upload.send`. No task's name has a dot. */
export function isHalf({ task }: Attempt): boolean {
  return task.includes(".");
}

export const copy: Verb = {
  shape() {
    const place = either(
      'a path on the server, or a map with "path" and "agent"',
      TEXT,
      settings(
        { path: about("A file or folder.", TEXT) },
        { agent: about("An agent's name. Default: the server.", TEXT) },
      ),
    );
    return about(
      "Copies a file or folder between agents and the server.",
      settings({
        from: about("What is copied.", place),
        to: about("What it becomes or, ending in /, where it goes.", place),
      }),
    );
  },
  compile(setting, context, _task, name) {
    const [from, to] = [readPlace(setting.main("from"), context), readPlace(setting.main("to"), context)];
    const halves = HALVES.map(({ executor, side }): Node => {
      const inputOf = (step: StepView, { parent }: Token): CopyInput => step.attempt(parent)?.input as CopyInput;
      const kind = executorKind(
        (step, token) => onAgent(executor, inputOf(step, token)[side].agent),
        (step, token): HalfInput => {
          const input = inputOf(step, token);
          return {
            pipe: attemptId(step.head.id, token.parent),
            path: input[side].path,
            name: basename(input.from.path),
            ...(context.flowFiles &&
              side === "from" &&
              !isAbsolute(input.from.path) && { flowFiles: context.flowFiles() }),
            ...(context.release && !input[side].agent && { release: context.release() }),
          };
        },
        // What a lost agent may still be writing is a draft of its own, so another try is safe.
        { outcome: (given) => ({ ...given, final: undefined }) },
      );
      return {
        name: `${name}.${executor}`,
        kind: {
          ...kind,
          tellsBegun: true,
          prepare(step, attempt) {
            kind.prepare?.(step, attempt);
            // The copy begins when its receiver does.
            if (side === "to") step.update(attempt, { rate: step.attempt(attempt.token.parent)?.rate });
          },
        },
        edges: [],
        isNeverHeld: side === "from",
      };
    });
    const prepare: Kind["prepare"] = (step, attempt) => {
      step.update(attempt, { input: { from: from(step, attempt.token), to: to(step, attempt.token) } });
    };
    return {
      kind: { prepare, ...togetherKind(halves) },
      halves,
      asksSame: asksSameHere,
    };
  },
};

function readPlace(field: Field, { values, folder, agentGroup }: Context): Evaluate<Place> {
  const named = field.get("agent");
  const agent = named && values.matching(named, AGENT_NAME, "an agent's name");
  const path = values.matching(field.main("path"), /^[^\0]+$/, "a path");
  return (step, token) => {
    const written = path(step, token);
    if (agent) {
      const host = agent(step, token);
      const isInGroupsFolder = agentGroup && !isAbsolute(written) && host === groupsAgent(step, { token });
      const item = isInGroupsFolder && atGroup(agentGroup.item)(step, token);
      return { path: item ? join(itemFolder(item), written) : written, agent: host };
    }
    return { path: folder === undefined ? written : resolve(folder, written) + (written.endsWith("/") ? "/" : "") };
  };
}
