import { enrolledAgents } from "../../catalog/agents.ts";
import type { Outcome } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { type Json, member } from "../../expressions/json.ts";
import { maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { brief, sentence } from "../../service/runs/why/wording.ts";
import { outcomeOfScript, ScriptRunner } from "../../tasks/script/script.ts";
import type { FlowNeeds } from "../dialect.ts";
import { settingsOf } from "../values/settings.ts";
import { type Difference, differenceOf, listed } from "./compare.ts";
import { Recording } from "./recording.ts";
import { Replay } from "./replay.ts";
import { doubtfulInputs, type Stage } from "./start.ts";

/** Plays the stored runs of one dry run. Texts are given as they would be stored. */
export class Player {
  private readonly scripts: ScriptRunner;
  /** The scripts that have met a limit, which would take as long again in each run. */
  private readonly runaways = new Set<Json | undefined>();

  /** `called` has, by name, the texts that change together and that a task can call. Close it afterwards. */
  constructor(
    private readonly needs: FlowNeeds,
    private readonly called: ReadonlyMap<string, string>,
  ) {
    this.scripts = new ScriptRunner(needs.limits);
  }

  close(): Promise<void> {
    return this.scripts.close();
  }

  /** Undefined if it has been deleted. */
  async read(id: string): Promise<Recording | undefined> {
    const { runs, store, clock } = this.needs;
    const found = await runs.readRun(id, ({ run, loaded }) => ({
      copy: run.copy(),
      version: loaded.version,
      readAt: clock.now(),
    }));
    return found && new Recording(found.copy, await store.readJournal(id, found.version), found.readAt);
  }

  /** Without a text, it takes the run's own. */
  async play(recording: Recording, text?: string): Promise<Difference | undefined> {
    const { flows, definitions, catalog, limits, store, submissions } = this.needs;
    const { head } = recording;
    if (head.unopened) return notPlayed("This server lacks the key to its secrets");
    // Which way a condition goes would tell its author a secret bit by bit, and no approver would ever see that text.
    if (submissions.isRequired && holdsSecrets(recording.run))
      return notPlayed("Its data has secrets, which a text may not read before it is approved");
    const before = await flows.loadToPlay(await definitions.text(head.definition));
    const stage: Stage = {
      before,
      after: text === undefined ? before : await flows.loadToPlay(text),
      limits,
      settings: settingsOf(catalog),
      hosts: enrolledAgents(catalog),
      flowOf: (run) => store.flowOf(run),
      endsAlike: (run, flow) => this.endsAlike(run, flow),
      runScript: (input) => this.runScript(input),
    };
    const [ifLeftOut, doubtful] = [await playOn(recording, stage), doubtfulInputs(head, stage)];
    const ifGiven = doubtful.length > 0 ? await playOn(recording, { ...stage, given: doubtful }) : ifLeftOut;
    const found = ifLeftOut ?? ifGiven;
    if (!found || ifLeftOut?.text === ifGiven?.text) return found;
    const condition = `its start ${ifLeftOut ? "left out" : "gave"} ${listed(doubtful)}`;
    return { ...found, certain: false, text: `${found.text} That is so only if ${condition}, which was not recorded.` };
  }

  /** A flow that does not change may yet call one that does. */
  private async endsAlike(id: string, flow: string): Promise<boolean> {
    if (this.called.size === 0) return true;
    const recording = await this.read(id);
    if (!recording) return !this.called.has(flow);
    const difference = await this.play(recording, this.called.get(flow));
    if (!difference) return true;
    return difference.certain && Boolean(difference.path) && !difference.unknown && !difference.status;
  }

  private async runScript(input: Json): Promise<Outcome | undefined> {
    const code = member(input, "code");
    if (this.runaways.has(code)) return undefined;
    const result = await this.scripts.run(input, new AbortController().signal);
    if (result.kind !== "failed" || !result.limit) return outcomeOfScript(result);
    this.runaways.add(code);
    return undefined;
  }
}

function notPlayed(reason: string): Difference {
  return { certain: false, text: `${reason}, so it was not played.` };
}

async function playOn(recording: Recording, stage: Stage): Promise<Difference | undefined> {
  let replay: Replay;
  try {
    replay = new Replay(recording, stage);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const reason = recording.head.masks?.length ? "" : ` ${sentence(brief(error.message))}`;
    return { certain: true, text: `It would not start.${reason}` };
  }
  await replay.play();
  return differenceOf(replay);
}

function holdsSecrets(run: Run): boolean {
  const { masks, input, extra } = run.head;
  const mask = maskOf(masks);
  const isSealed = (value: Parameters<typeof mask.json>[0]): boolean => mask.json(value) !== value;
  const attempts = run.allAttempts();
  return (
    isSealed(input) ||
    isSealed(extra) ||
    attempts.some((at) => at.isSecret || isSealed(at.output) || isSealed(at.error))
  );
}
