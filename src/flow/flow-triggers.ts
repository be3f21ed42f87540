import type { CatalogEditor } from "../catalog/catalog.ts";
import type { Occasion } from "../catalog/dialect.ts";
import type { Graph } from "../engine/graph.ts";
import type { EndStatus, Launch, Once } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { Inherited } from "../runtime/definitions.ts";
import { passedBy } from "../runtime/passed-files.ts";
import { Refusal } from "../runtime/refusal.ts";
import { maskedError } from "../runtime/sealing/masks.ts";
import type { Needs } from "../service/needs.ts";
import { fireEvent, Overtaken } from "../triggers/fire.ts";
import { type Trigger as Row, triggerId } from "../triggers/trigger.ts";
import { CHECK, checkForSuccess, checksOf } from "./alerts/missing.ts";
import type { Flow } from "./compile/load.ts";
import { isAutomatic } from "./compile/triggers.ts";
import type { StartRequest } from "./start.ts";
import { type Fired, firedOf } from "./values/fired.ts";

/** The notice that a followed flow's run sends as it ends. */
export type Ending = {
  run: { id: string; flow: string; status: EndStatus; output: Json; error: string | null };
  endedAt: number;
  depth: number;
  chain: string[];
};

type Follower = { flow: string; trigger: string; on: EndStatus[] };

type Declaring = Pick<Flow, "name" | "triggers" | "alerts"> & { retired?: boolean };

interface Flows {
  readonly revision: number;
  readonly name: string;
  mentioning(text: string): Declaring[];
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
      .map(([name, { kind, schedule, input, compute, computed, description, ...extra }]) => {
        return { name, kind, schedule, extra };
      });
    const checks = retired ? [] : checksOf(alerts);
    const { flow: formerly, isEdit: takesOver } = origin ?? {};
    const declarer = { dialect: this.flows.name, owner, keepsAbsent: true, formerly, takesOver };
    editor.also((transaction) =>
      this.needs.scheduler.declare(transaction, declarer, () => [...declarations, ...checks]),
    );
  }

  launchFor(row: Row, { once, ...fired }: Occasion): Promise<Launch> {
    if (fired.dueAt !== undefined && row.kind === CHECK) return checkForSuccess(this.needs, row, fired.dueAt);
    return this.launch(row, fired, once);
  }

  /** Has a graph's runs tell of their end, if some trigger waits for such an end by then. */
  telling(graph: Graph): Graph {
    return {
      ...graph,
      ended: (step, outcome) => {
        graph.ended?.(step, outcome);
        const { id, flow, output, error = null, depth } = step.head;
        if (this.followersOf(flow, outcome.status).length === 0) return;
        const run = { id, flow, status: outcome.status, output, error };
        const payload: Ending = { run, endedAt: step.nowMs, depth, chain: firedOf(step.head).chain ?? [] };
        step.send(id, { type: "notice", dialect: this.flows.name, payload });
      },
    };
  }

  async follow({ run, endedAt, depth, chain }: Ending, { masks, lineage }: Inherited): Promise<void> {
    const { catalog, limits, store } = this.needs;
    await catalog.refresh();
    for (const { flow, trigger } of this.followersOf(run.flow, run.status)) {
      const [row] = await store.triggers.list<Row>({ id: triggerId(store.namespace, this.flows.name, flow, trigger) });
      const link = `${flow}.${trigger}`;
      if (!row) continue;
      const launch = async (): Promise<Launch> => {
        if (chain.includes(link))
          throw new Refusal("conflict", `It would go round in a cycle: ${[...chain, link].join(" -> ")}`);
        if (depth >= limits.nesting)
          throw new Refusal("conflict", `${depth} runs have led to this one, which is the limit nesting`);
        const once: Once = { key: `${trigger} after ${run.id} at ${endedAt}`, again: "refuse" };
        const found = await this.launch(row, { facts: { run }, chain: [...chain, link] }, once).catch(
          (error: unknown) => {
            throw maskedError(error, masks);
          },
        );
        return { ...found, depth: depth + 1, masks, lineage, passed: passedBy({ run: run.id }, run.output) };
      };
      await fireEvent(this.needs, row, { subject: run.id }, { launch }).catch((error: unknown) => {
        if (!(error instanceof Overtaken)) throw error;
      });
    }
  }

  private async launch({ owner, name }: Row, fired: Fired, once?: Once): Promise<Launch> {
    const launch = await this.flows.launchLatest(owner, { trigger: name, fired });
    return { ...launch, extra: { ...launch.extra, fired }, once };
  }

  private followersOf(flow: string, status: EndStatus): Follower[] {
    const { revision } = this.flows;
    if (this.followers.revision !== revision) {
      const of = new Map<string, Follower[]>();
      for (const { name, triggers } of this.flows.mentioning('"after":')) {
        for (const [trigger, { after }] of Object.entries(triggers))
          if (after) of.set(after.flow, [...(of.get(after.flow) ?? []), { flow: name, trigger, on: after.on }]);
      }
      this.followers = { revision, of };
    }
    return this.followers.of.get(flow)?.filter(({ on }) => on.includes(status)) ?? [];
  }
}
