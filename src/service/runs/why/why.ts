import { attemptId } from "../../../engine/ids.ts";
import { waitsFor } from "../../../engine/lines.ts";
import { hasEnded, type RunHead } from "../../../engine/run.ts";
import { UNOPENED } from "../../../runtime/sealing/masks.ts";
import { shown } from "../../../runtime/sealing/shown.ts";
import type { Needs } from "../../needs.ts";
import { timeText } from "../../shapes.ts";
import { ONE_RUN, readExistingRun, runOperation } from "../find.ts";
import { decisionsOf, formerGraphsOf } from "./decisions.ts";
import { tellEnding } from "./ending.ts";
import { type Wait, WHY } from "./shape.ts";
import { type Group, groupTokens } from "./tokens.ts";
import { type Told, tellLine, tellWait } from "./waits.ts";
import { brief, counted, sentence, upcoming } from "./wording.ts";

/** Each may cost a query or another run's loading. */
const MAX_WAITS = 100;

export const getWhy = runOperation(
  {
    needs: "read",
    summary: "Says what a run waits for or why it ended, and why it took its edges",
    request: ONE_RUN,
    answer: WHY,
    readsPolls: true,
  },
  async (parts, _caller, { id }) => {
    await parts.catalog.refresh();
    const journal = await parts.store.readJournal(id);
    const wasMigrated = journal.some(({ type }) => type === "migrate");
    const formerGraphs = wasMigrated
      ? await formerGraphsOf(parts, await readExistingRun(parts, id, ({ run }) => run.head))
      : [];
    const { head, tokens, deadlineMs, ending, decided, cause } = await readExistingRun(parts, id, (live) => ({
      head: live.run.head,
      tokens: groupTokens(live),
      deadlineMs: live.run.head.stopping ? undefined : live.graph.deadline?.(live.run.head)?.atMs,
      ending: hasEnded(live.run.head.status) ? tellEnding(live.run, journal) : undefined,
      cause: live.run.head.rerunOf
        ? `as a rerun of ${live.run.head.rerunOf}`
        : live.graph.explainer?.cause?.(live.run.head),
      decided: decisionsOf(live, journal, formerGraphs),
    }));
    const list = new WaitList(parts, head);
    const isHeldUp = head.unopened && !ending;
    if (!ending && !isHeldUp) await list.addRun(head, tokens, 0);
    const deadline =
      deadlineMs === undefined ? "" : ` The run's deadline is ${upcoming(deadlineMs, parts.clock.now())}.`;
    const state = ending
      ? await followEnding(parts, head.flow, ending, list.masks)
      : isHeldUp
        ? UNOPENED
        : sentence(sumUp(head, list.waits)) + deadline;
    const summary = cause ? `${state} It was started ${cause}.` : state;
    const { decisions, leftOut } = decided;
    const why = {
      id,
      flow: head.flow,
      status: head.status,
      summary: summary + tellVersions(head),
      waits: list.waits,
      decisions,
    };
    const quoted = { masks: [...list.masks], unopened: head.unopened };
    return shown(quoted, { ...why, leftOut: { waits: list.leftOut, decisions: leftOut } });
  },
);

function tellVersions({ migrations, flowVersion }: RunHead): string {
  if (!migrations) return "";
  return ` It was migrated from version ${migrations.map((left) => left.flowVersion).join(" to ")} to version ${flowVersion}.`;
}

/** Adds the masks of the runs that it quotes. */
async function followEnding(
  parts: Needs,
  flow: string,
  ending: ReturnType<typeof tellEnding>,
  masks: Set<string>,
): Promise<string> {
  const sentences = [sentence(`${flow} ${ending.text}`)];
  for (let id = ending.child; id && sentences.length <= parts.limits.nesting; ) {
    const journal = await parts.store.readJournal(id);
    const called = await parts.runs.readRun(id, ({ run }) =>
      hasEnded(run.head.status) ? { head: run.head, ...tellEnding(run, journal) } : undefined,
    );
    for (const text of called?.head.masks ?? []) masks.add(text);
    if (called) sentences.push(sentence(`The called run ${id} (${called.head.flow}) ${called.text}`));
    id = called?.child;
  }
  if (ending.undos) sentences.push(ending.undos);
  return sentences.join(" ");
}

/** Names the wait that most wants an operator, or else the oldest that has nothing inside it. */
function sumUp({ id, flow, status, stopping }: RunHead, waits: Wait[]): string {
  const leaves = waits.filter(
    ({ depth, task, kind }, at) => (waits[at + 1]?.depth ?? 0) <= depth && (task !== null || kind !== "pause"),
  );
  const chosen =
    waits.find(({ needsAttention, run, kind }) => needsAttention && (run !== id || kind !== "pause")) ?? leaves[0];
  const fate = stopping && { succeeded: "succeed", failed: "fail", canceled: "be canceled" }[stopping.outcome.status];
  const cause = stopping?.outcome.error ? ` (${brief(stopping.outcome.error)})` : "";
  const state = stopping ? `will ${fate}${cause} once ${lastThing(stopping)}` : `is ${status}`;
  if (!chosen) return `${flow} ${state}`;
  const others = leaves.filter((leaf) => leaf !== chosen).reduce((sum, { count }) => sum + count, 0);
  const place = chosen.run === id ? "" : `in the called run ${chosen.run}, `;
  return `${flow} ${state}: ${place}${chosen.text}${others > 0 ? ` (and ${counted(others, "other token")} elsewhere)` : ""}`;
}

function lastThing({ isUndoing, hasEndedBefore, isCleaning }: NonNullable<RunHead["stopping"]>): string {
  if (isUndoing || hasEndedBefore) return "its undos are done";
  return isCleaning ? "its cleanup is done" : "all has stopped";
}

class WaitList {
  readonly waits: Wait[] = [];
  leftOut = 0;
  /** Of all the runs that are quoted. */
  readonly masks: Set<string>;

  constructor(
    private readonly parts: Needs,
    { masks }: RunHead,
  ) {
    this.masks = new Set(masks);
  }

  async addRun(head: RunHead, tokens: Map<string, Group>, depth: number): Promise<void> {
    const add = (kind: Wait["kind"], { text, needsAttention = false }: Told): void => {
      const since = timeText(head.resumedAt ?? head.createdAt);
      const whole = { run: head.id, task: null, attempt: null };
      this.waits.push({ ...whole, kind, count: 1, depth, since, needsAttention, text: `the run ${text}` });
    };
    for (const text of head.masks ?? []) this.masks.add(text);
    if (head.unopened) return add("report", { text: `is held up. ${UNOPENED}`, needsAttention: true });
    if (head.status === "paused")
      add("pause", { text: "is paused, so no token moves until it is resumed", needsAttention: true });
    const awaited = waitsFor(head);
    if (awaited) add(awaited, await tellLine(this.parts, head, head));
    await this.addGroups(head, tokens, depth);
  }

  private async addGroups(head: RunHead, groups: Map<string, Group>, depth: number): Promise<void> {
    for (const group of groups.values()) {
      if (this.waits.length >= MAX_WAITS) {
        this.leftOut++;
        continue;
      }
      const { oldest, kind, count, inner } = group;
      const { text, needsAttention = false } = await tellWait(this.parts, head, group);
      this.waits.push({
        run: head.id,
        task: oldest.task,
        attempt: attemptId(head.id, oldest.seq),
        kind,
        count,
        depth,
        since: timeText(oldest.createdAt),
        needsAttention,
        text: `"${oldest.task}"${group.undoes ? ` (undoing "${group.undoes}")` : ""}${count > 1 ? `, the oldest of ${count} alike,` : ""} ${text}`,
      });
      await this.addGroups(head, inner, depth + 1);
      const child = (kind === "child" || kind === "cancel") && oldest.child;
      const called =
        child && (await this.parts.runs.readRun(child, (live) => ({ head: live.run.head, tokens: groupTokens(live) })));
      if (called && !hasEnded(called.head.status)) await this.addRun(called.head, called.tokens, depth + 1);
    }
  }
}
