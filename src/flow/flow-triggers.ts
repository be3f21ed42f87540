import type { CatalogEditor } from "../catalog/catalog.ts";
import type { Occasion } from "../catalog/dialect.ts";
import type { Graph } from "../engine/graph.ts";
import type { StepContext } from "../engine/kind.ts";
import type { EndStatus, Launch, Passed } from "../engine/run.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import type { Change } from "../runtime/change.ts";
import type { Inherited } from "../runtime/definitions.ts";
import { passedBy } from "../runtime/passed-files.ts";
import { Refusal } from "../runtime/refusal.ts";
import { maskedError } from "../runtime/sealing/masks.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Needs } from "../service/needs.ts";
import { fireEvent } from "../triggers/events/arrival.ts";
import { deliverSignalsFor } from "../triggers/events/kept.ts";
import { Overtaken } from "../triggers/fire.ts";
import { TriggerFull } from "../triggers/room.ts";
import { type Trigger as Row, triggerId } from "../triggers/trigger.ts";
import { type After, followedBy } from "../triggers/workflow/kind.ts";
import { CHECK, checkForSuccess, checksOf } from "./alerts/missing.ts";
import type { Flow } from "./compile/load.ts";
import { isAutomatic } from "./compile/triggers.ts";
import { signalOrder } from "./control/orders.ts";
import type { StartRequest } from "./start.ts";
import { chainDateOf, type Fired, firedOf, timeOf, triggerFacts } from "./values/fired.ts";

/** The notice that a followed flow's run sends as it ends. */
type Ending = {
  run: { id: string; flow: string; status: EndStatus; output: Json; error: string | null };
  endedAt: number;
  depth: number;
  chain: string[];
  /** Set if a trigger passed one on to the run. */
  firstDate?: string;
  /** That, or else the run's own. Release 0.1.0 sent none. */
  date?: string;
  /** More of the run, which only `match` sees. */
  matchable?: JsonObject;
};

export type Notice = Ending | { started: { flow: string; key: string } };

type Follower = { flow: string; trigger: string; after: After };

type Declaring = Pick<Flow, "name" | "triggers" | "alerts"> & { retired?: boolean };

interface Flows {
  readonly revision: number;
  readonly name: string;
  mentioning(text: string): Declaring[];
  current(name: string): Declaring | undefined;
  launchLatest(name: string, request: StartRequest): Promise<Launch>;
}

/** Keeps the scheduler's rows in step with the flows, and turns their firings into runs. Only a server has one. */
export class FlowTriggers {
  /** By the flow that they follow, for one revision of the catalog. */
  private followers = { revision: Number.NaN, of: new Map<string, Follower[]>() };

  constructor(
    private readonly needs: Needs,
    private readonly flows: Flows,
  ) {}

  /** Call it once what was declared is on disk. */
  wake(): void {
    this.needs.scheduler.wake();
  }

  /** In the transaction that saves or retires the flow. */
  declare(editor: CatalogEditor, flow: Declaring, origin?: { flow: string; isEdit?: boolean }): void {
    const { name: owner, triggers, alerts, retired } = flow;
    const declarations = Object.entries(retired ? {} : triggers)
      .filter(([, trigger]) => isAutomatic(trigger))
      .map(([name, { kind, schedule, rules, input, compute, computed, evaluate, description, ...extra }]) => {
        return { name, kind, schedule, rules, extra };
      });
    const checks = retired ? [] : checksOf(alerts);
    const { flow: formerly, isEdit: takesOver } = origin ?? {};
    const declarer = { dialect: this.flows.name, owner, keepsAbsent: true, formerly, takesOver };
    editor.also((transaction) =>
      this.needs.scheduler.declare(transaction, declarer, () => [...declarations, ...checks]),
    );
  }

  async launchFor(row: Row, occasion: Occasion): Promise<Launch> {
    const { once, ancestry, dueAt, facts, cause } = occasion;
    if (dueAt !== undefined && row.kind === CHECK) return checkForSuccess(this.needs, row, dueAt);
    const chain = ancestry && [...ancestry.chain, linkOf(row)];
    const fired: Fired = { dueAt, facts, cause, chain, firstDate: ancestry?.date };
    const launch = await this.flows
      .launchLatest(row.owner, { trigger: row.name, fired })
      .catch((error: unknown) => Promise.reject(maskedError(error, ancestry?.masks)));
    const own = { ...launch, extra: { ...launch.extra, fired }, once, passed: passedIn(occasion) };
    if (!ancestry) return own;
    const { depth, masks, lineage } = ancestry;
    return { ...own, depth: depth + 1, masks, lineage };
  }

  /** Has a graph's runs tell of their start and their end, if some trigger may be waiting for that by then. */
  telling(graph: Graph, { triggers }: Flow): Graph {
    const tell = (step: StepContext, payload: Notice): void =>
      step.send(step.head.id, { type: "notice", dialect: this.flows.name, payload });
    return {
      ...graph,
      started: (step) => {
        graph.started?.(step);
        const { flow, key } = step.head;
        if (key !== undefined && this.signalTriggersOf(flow).length > 0) tell(step, { started: { flow, key } });
      },
      ended: (step, outcome) => {
        graph.ended?.(step, outcome);
        const { id, flow, input, key = null, labels = {}, output, error = null, depth } = step.head;
        const followers = this.followersOf(flow, outcome.status);
        if (followers.length === 0) return;
        const run = { id, flow, status: outcome.status, output, error };
        const { chain = [], firstDate } = firedOf(step.head);
        const ending = { run, endedAt: step.nowMs, depth, chain, firstDate, date: chainDateOf(step.head, triggers) };
        tell(
          step,
          followers.some(({ after }) => after.match) ? { ...ending, matchable: { input, key, labels } } : ending,
        );
      },
    };
  }

  async receive(notice: Notice, inherited: Inherited): Promise<void> {
    await this.needs.catalog.refresh();
    if (!("started" in notice)) return this.follow(notice, inherited);
    const { flow, key } = notice.started;
    for (const trigger of this.signalTriggersOf(flow))
      await deliverSignalsFor(this.needs, this.idOf(flow, trigger), key);
  }

  private async follow(ending: Ending, { masks, lineage }: Inherited): Promise<void> {
    const { limits, store } = this.needs;
    const { run, endedAt, depth, chain, matchable } = ending;
    // A notice's lineage ends with its sender.
    const inherited = ending.firstDate ?? (await this.dateOfFamily(lineage?.slice(0, -1)));
    const date = inherited ?? ending.date ?? timeOf({}, endedAt).slice(0, 10);
    const ancestry = { runs: [run.id], endedAt, depth, chain, masks, lineage, date };
    for (const { flow, trigger, after } of this.followersOf(run.flow, run.status)) {
      const [row] = await store.triggers.list<Row>({ id: this.idOf(flow, trigger) });
      if (!row) continue;
      const stop = chain.includes(linkOf(row))
        ? `It would go round in a cycle: ${[...chain, linkOf(row)].join(" -> ")}`
        : depth >= limits.nesting && `${depth} runs have led to this one, which is the limit nesting`;
      const refusal = stop ? new Refusal("conflict", stop) : undefined;
      const facts = { run: after.match ? { ...run, ...matchable } : run };
      const event = { id: `${run.id} at ${endedAt}`, subject: run.id, facts, ancestry, refusal };
      await fireEvent(this.needs, row, event).catch((error: unknown) => {
        if (!(error instanceof Overtaken || error instanceof TriggerFull)) throw error;
      });
    }
  }

  /** A call passes no date on, so a run that was called has that of the first in its family, if that is still stored. */
  async dateOfFamily([first]: string[] = []): Promise<string | undefined> {
    const read = ({ run, graph }: RunSnapshot): string =>
      chainDateOf(run.head, (graph as { flow?: Flow }).flow?.triggers);
    return first === undefined ? undefined : this.needs.runs.readRun(first, read);
  }

  private idOf(flow: string, trigger: string): string {
    return triggerId(this.needs.store.namespace, this.flows.name, flow, trigger);
  }

  private signalTriggersOf(flow: string): string[] {
    return Object.entries(this.flows.current(flow)?.triggers ?? {}).flatMap(([name, { rules }]) =>
      rules?.signal ? name : [],
    );
  }

  private followersOf(flow: string, status: EndStatus): Follower[] {
    const { revision } = this.flows;
    if (this.followers.revision !== revision) {
      const of = new Map<string, Follower[]>();
      for (const { name, triggers } of this.flows.mentioning('"after":')) {
        for (const [trigger, { after }] of Object.entries(triggers))
          for (const followed of after ? followedBy(after) : [])
            of.set(followed, [...(of.get(followed) ?? []), { flow: name, trigger, after: after as After }]);
      }
      this.followers = { revision, of };
    }
    return this.followers.of.get(flow)?.filter(({ after }) => after.on.includes(status)) ?? [];
  }
}

/** The signal's data is what a run would see as `trigger`. */
export function signalChange(row: Row, name: string, occasion: Occasion, nowMs: number): Change {
  const data = triggerFacts(row.name, row, { facts: occasion.facts }, nowMs);
  return { ...signalOrder(name, data), masks: occasion.ancestry?.masks, passed: passedIn(occasion) };
}

function linkOf({ owner, name }: Row): string {
  return `${owner}.${name}`;
}

/** The event's own files, or those that the followed runs name in their outputs. */
function passedIn({ ancestry, facts, files }: Occasion): Passed[] {
  if (files) return [{ from: { caller: files.holder, reads: false }, hashes: files.hashes }];
  const runs = (ancestry ? Object.values(facts.runs ?? [facts.run]) : []) as Ending["run"][];
  return runs.flatMap(({ id, output }) => passedBy({ run: id }, output) ?? []);
}
