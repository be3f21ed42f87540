import type { Attempt } from "../../engine/run.ts";
import { groupBy } from "../../expressions/group-by.ts";

/** Pairs the attempts of a played run with the recorded ones: the nth of a task in one item and branch with the nth. */
export class Counterparts {
  private readonly unpaired: Map<string, Attempt[]>;
  private readonly recorded = new Map<number, Attempt>();
  private readonly played = new Map<number, number>();
  private readonly placeOfPlayed = places((seq) => seq && this.recorded.get(seq)?.seq);

  constructor(recorded: Attempt[]) {
    this.unpaired = groupBy(
      recorded,
      places((seq) => seq),
    );
    for (const attempts of this.unpaired.values()) attempts.reverse();
  }

  /** Call it for each attempt, in order of creation. */
  pair(played: Attempt): void {
    const recorded = this.unpaired.get(this.placeOfPlayed(played))?.pop();
    if (!recorded) return;
    this.recorded.set(played.seq, recorded);
    this.played.set(recorded.seq, played.seq);
  }

  recordedFor(played: number): Attempt | undefined {
    return this.recorded.get(played);
  }

  playedFor(recorded: number): number | undefined {
    return this.played.get(recorded);
  }
}

/** A branch goes by its first task, since its number changes when another is written before it. */
function places(recordedSeq: (seq: number) => number | undefined): (attempt: Attempt) => string {
  const firstTasks = new Map<string, string>();
  return ({ task, token: { parent, index, split, branch } }) => {
    const key = `${split} ${branch}`;
    if (split && !firstTasks.has(key)) firstTasks.set(key, task);
    return [recordedSeq(parent), index, recordedSeq(split), firstTasks.get(key), task].join(" ");
  };
}
