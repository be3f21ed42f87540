import { basename, resolve } from "node:path";
import type { Cue, Evaluate, Kind, Node } from "../../engine/graph.ts";
import { attemptId } from "../../engine/ids.ts";
import { executorKind } from "../../engine/kinds/queued.ts";
import { type Attempt, CANCELED, type Token } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { about, either, settings, TEXT } from "../../expressions/shapes.ts";
import { AGENT_NAME, onAgent } from "../../runtime/agents.ts";
import type { HalfInput } from "../../tasks/copy/half.ts";
import type { Field } from "../read/field.ts";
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
      const inputOf = (turn: Turn, { parent }: Token): CopyInput => turn.attempt(parent)?.input as CopyInput;
      const kind = executorKind(
        (turn, token) => onAgent(executor, inputOf(turn, token)[side].agent),
        (turn, token): HalfInput => {
          const input = inputOf(turn, token);
          return {
            pipe: attemptId(turn.head.id, token.parent),
            path: input[side].path,
            name: basename(input.from.path),
            ...(context.release && !input[side].agent && { release: context.release() }),
          };
        },
      );
      return { name: `${name}.${executor}`, kind: { ...kind, resume: endHalf }, edges: [] };
    });
    const prepare: Kind["prepare"] = (turn, attempt) => {
      attempt.input = { from: from(turn, attempt.token), to: to(turn, attempt.token) };
    };
    return { kind: { prepare, ...together(halves) }, halves };
  },
};

function readPlace(field: Field, { values, folder }: Context): Evaluate<Place> {
  const named = field.get("agent");
  const agent =
    named &&
    values.parsed(
      named,
      (text) => AGENT_NAME.exec(text)?.[0],
      () => "an agent's name",
    );
  const path = values.parsed(
    field.main("path"),
    (text) => (/^[^\0]+$/.test(text) ? text : undefined),
    () => "a path",
  );
  return (turn, token) => {
    const written = path(turn, token);
    if (agent) return { path: written, agent: agent(turn, token) };
    return { path: folder === undefined ? written : resolve(folder, written) + (written.endsWith("/") ? "/" : "") };
  };
}

/** What a lost agent may still be writing is a draft of its own, so another try is safe. */
function endHalf(turn: Turn, half: Attempt, cue: Cue): void {
  if (cue.type === "executed") turn.finish(half, { ...cue.outcome, final: undefined });
}

function scopesOf({ seq }: Attempt): Token[] {
  return HALVES.map((_, index) => ({ parent: seq, index, split: 0, branch: 0 }));
}

function stopHalves(turn: Turn, copy: Attempt): void {
  for (const holder of scopesOf(copy).flatMap((scope) => turn.holders(scope))) turn.stop(holder, CANCELED, true);
}

/** Runs both at once. If one fails the other is canceled, and the copy ends when both have. */
function together(halves: Node[]): Kind {
  return {
    enter(turn, copy) {
      copy.state = halves.length;
      for (const [index, half] of halves.entries()) turn.openScope(copy, index, half);
    },
    resume(turn, copy, cue) {
      if (cue.type !== "scopeEnded") return;
      copy.state = Number(copy.state) - 1;
      if (cue.last.status !== "succeeded") stopHalves(turn, copy);
      if (copy.state > 0) return;
      const lasts = scopesOf(copy).flatMap((scope) => turn.lastOf(scope) ?? []);
      const failed = lasts.find(({ status }) => status === "failed");
      const { status = "canceled", output } = lasts.at(-1) ?? {};
      if (failed) turn.finish(copy, { status: "failed", error: failed.error, cause: failed.cause });
      else turn.finish(copy, status === "succeeded" ? { status, output } : CANCELED);
    },
    cancel(turn, copy) {
      stopHalves(turn, copy);
      return !copy.state;
    },
  };
}
