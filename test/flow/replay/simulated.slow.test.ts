import { expect, test, vi } from "vitest";
import { Run } from "../../../src/engine/state.ts";
import { DEFAULT_LIMITS } from "../../../src/expressions/limits.ts";
import { differenceOf } from "../../../src/flow/replay/compare.ts";
import { Recording } from "../../../src/flow/replay/recording.ts";
import { Replay } from "../../../src/flow/replay/replay.ts";
import { LOCAL_SETTINGS } from "../../../src/flow/values/settings.ts";
import { chainOf } from "../../../src/service/runs/slow/chain.ts";
import { Auditor } from "../../simulation/auditor.ts";
import { openLibrary } from "../../simulation/library.ts";
import { simulate } from "../../simulation/world.ts";

const SEEDS = 80;

test("whatever crashes and operators did to a run, after each commit its own text plays it the same, and its chain covers its time", async () => {
  const library = await openLibrary();
  const runs = new Map();
  const recordings: Recording[] = [];
  const { committed } = Auditor.prototype;
  vi.spyOn(Auditor.prototype, "committed").mockImplementation(function (transaction, replaced) {
    for (const { head, attempts, journal } of transaction.changes) {
      if (head.after.dialect !== "flow") continue;
      const known = runs.get(head.after.id) ?? { attempts: new Map(), journal: [] };
      runs.set(head.after.id, known);
      for (const { after } of attempts) known.attempts.set(after.seq, after);
      known.journal.push(...journal);
      const run = new Run(head.after);
      run.apply({ head: undefined, attempts: [...known.attempts.values()].sort((a, b) => a.seq - b.seq) });
      // A run that was migrated has followed more than one text.
      if (!head.after.migrations) recordings.push(new Recording(run, [...known.journal], known.journal.at(-1).at));
    }
    return committed.call(this, transaction, replaced);
  });

  const [differences, events] = [[], new Set()];
  for (let seed = 1; seed <= SEEDS; seed++) {
    runs.clear();
    await simulate(library, seed);
    for (const recording of recordings.splice(0)) {
      const { flow: name, definition } = recording.head;
      const graph = library.graphs.get(library.definitions.get(definition));
      const flow = { ...graph.flow, graph };
      const stage = { before: flow, after: flow, limits: DEFAULT_LIMITS, settings: LOCAL_SETTINGS, hosts: [] };
      const replay = new Replay(recording, { ...stage, flowOf: async () => undefined, endsAlike: async () => true });
      await replay.play();
      const { run, journal, readAt, head } = recording;
      const span = { from: head.createdAt, to: Math.max(head.createdAt, head.endedAt ?? readAt) };
      const parts = chainOf({ run, graph }, journal, span).flatMap((link) => link.parts);
      if (String([span.from, ...parts.map(({ to }) => to)]) !== String([...parts.map(({ from }) => from), span.to]))
        differences.push(`seed ${seed}, ${name}: its chain does not cover its time`);
      const told = recording.journal.map(
        ({ type, attempt, at }) => `${type} ${attempt ?? ""} +${at - recording.head.createdAt}`,
      );
      const text = differenceOf(replay)?.text;
      if (text && !differences.at(-1)?.startsWith(`seed ${seed},`))
        differences.push(`seed ${seed}, ${name}: ${text} (${told.join(", ")})`);
      for (const { type } of recording.journal) events.add(type);
    }
  }
  expect(differences.slice(0, 10)).toEqual([]);
  expect([...events]).toEqual(expect.arrayContaining(["cancel", "control", "childEnded", "grant", "pause", "wake"]));
}, 120_000);
