import * as z from "zod";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { isObject, type Json, member } from "../../expressions/json.ts";
import { brief, sentence } from "../../service/runs/why/wording.ts";
import { RUN_STATUS } from "../../service/shapes.ts";
import { isSameJson } from "../values/values.ts";
import type { Lack, Replay } from "./replay.ts";

const NAMES_SHOWN = 5;
const LACKS: Record<Lack["reason"], (task: string) => string> = {
  new: (task) => `No result of ${task} was recorded, so the rest is unknown.`,
  input: (task) => `${task} would get another input, for which no result was recorded, so the rest is unknown.`,
  called: (task) => `The run that ${task} called might now end otherwise, so the rest is unknown.`,
  stopped: (task) => `${task} would go on for longer than it did. No result was recorded, so the rest is unknown.`,
  endless: (task) => `It was still going round at ${task} long after its record had ended, so the rest is unknown.`,
};

export const DIFFERENCE = z.object({
  text: z.string().describe("All of it in sentences, which are alike for runs that differ alike"),
  certain: z.boolean().describe("False if the record does not tell whether the run would differ at all"),
  path: z
    .object({
      after: z.string().describe("The task or trigger that the token leaves"),
      to: z.array(z.string()).describe("Where it would go now"),
      not: z.array(z.string()).describe("Where it went"),
    })
    .optional()
    .describe("Where it would first take another path"),
  unknown: z.string().optional().describe("The task for which no result was recorded. Nothing after it is played"),
  status: RUN_STATUS.optional().describe("How it would end, if that is known and its status or outputs differ"),
});

export type Difference = z.output<typeof DIFFERENCE>;

/** How a played run differs from its record, if it does. No value of either is in the answer. */
export function differenceOf(replay: Replay): Difference | undefined {
  const { lack } = replay;
  const [turn, end] = [firstTurn(replay), lack ? undefined : ending(replay)];
  if (!turn && !lack && !end) return undefined;
  const text = [turn?.text, lack && LACKS[lack.reason](lack.attempt.task), end].filter(Boolean).join(" ");
  const status = end ? replay.run.head.status : undefined;
  return { text, certain: Boolean(turn || end), path: turn?.path, unknown: lack?.attempt.task, status };
}

function firstTurn(replay: Replay): Pick<Difference, "text" | "path"> | undefined {
  const { run, recording, counterparts, lack } = replay;
  const recordedSeq = (seq: number): number | undefined => seq && counterparts.recordedFor(seq)?.seq;
  const isAsRecorded = ({ seq, from }: Attempt): boolean => {
    const recorded = counterparts.recordedFor(seq);
    return recorded !== undefined && recording.sourceOf(recorded) === recordedSeq(from);
  };
  const added = run.allAttempts().filter((at) => !isAsRecorded(at) && !replay.isAhead(at));
  const leftOut = groupBy(
    recording.attempts.filter(({ seq }) => {
      const played = run.attempt(counterparts.playedFor(seq) ?? 0);
      return !played || !isAsRecorded(played);
    }),
    (recorded) => recording.sourceOf(recorded) && counterparts.playedFor(recording.sourceOf(recorded)),
  );
  /** A replay that has stopped short may have yet to come to them, as after an operator's retry. */
  function passedOver(from: number): Attempt[] {
    const [played, recorded] = [run.attempt(from), counterparts.recordedFor(from)];
    const dueBy = (recorded?.endedAt ?? recording.attempts[0]?.createdAt) as number;
    if (played && played.exit === undefined) return [];
    return (leftOut.get(from) ?? []).filter(({ createdAt }) => !lack || createdAt <= dueBy);
  }

  const [first] = added;
  const omission = [...leftOut.keys()].find((from) => from !== undefined && passedOver(from).length > 0);
  const omittedAt = run.attempt(omission ?? 0)?.endedAt ?? run.head.endedAt ?? run.head.createdAt;
  const from = first && (omission === undefined || first.createdAt <= omittedAt) ? first.from : omission;
  if (from === undefined) return undefined;
  const names = (attempts: Attempt[]): string[] => [...new Set(attempts.map(({ task }) => task))];
  const [played, next] = [run.attempt(from), added.filter((attempt) => attempt.from === from)];
  const [to, not] = [names(next), names(passedOver(from))];
  const after = played?.task ?? run.head.trigger;
  const isInside = [...next, ...passedOver(from)].every(
    ({ token }) => (token.split || token.parent) === (next.length > 0 ? from : recordedSeq(from)),
  );
  const fate = played?.cause === "timeout" ? " times out" : played?.status === "failed" ? " fails" : "";
  const place = !played ? `After the trigger ${after}` : isInside ? `In ${after}` : `After ${after}${fate}`;
  const move =
    to.length === 0
      ? `no longer go to ${listed(not)}`
      : `now ${next[0]?.retries ? `try ${after} again` : `go to ${listed(to)}`}${not.length > 0 ? `, not ${listed(not)}` : ""}`;
  return { path: { after, to, not }, text: `${place}, it would ${move}.` };
}

function ending({ run: { head }, recording: { head: recorded } }: Replay): string | undefined {
  // What the new text makes of a secret, such as its letters in an error, is not something that a mask would find.
  const isSealed = Boolean(recorded.masks?.length);
  const isGoing = !hasEnded(recorded.status);
  if (isGoing ? head.status !== "failed" && head.status !== "canceled" : head.status === recorded.status) {
    if (head.status !== "succeeded" || isGoing || isSameJson(head.output, recorded.output)) return undefined;
    const keys = isSealed ? [] : changedKeys(head.output, recorded.output);
    return `It would succeed with other outputs${keys.length > 0 ? `: ${listed(keys)}` : ""}.`;
  }
  const was = isGoing ? "" : `, not ${recorded.status}`;
  if (!hasEnded(head.status)) return `It would still be ${head.status}${was}.`;
  const error = head.status === "failed" && head.error && !isSealed ? `: ${brief(head.error)}` : "";
  return sentence(`It would end as ${head.status}${was}${error}`);
}

function changedKeys(after: Json, before: Json): string[] {
  const keys = new Set([after, before].flatMap((value) => (isObject(value) ? Object.keys(value) : [])));
  return [...keys].filter((key) => !isSameJson(member(after, key), member(before, key))).map(brief);
}

export function listed(names: string[]): string {
  const more = names.length > NAMES_SHOWN ? [`${names.length - NAMES_SHOWN} more`] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, NAMES_SHOWN), ...more]);
}
