import { basename } from "node:path";
import type { CatalogEditor } from "../../catalog/catalog.ts";
import type { Graph } from "../../engine/graph.ts";
import { type EndStatus, hasEnded, type Launch, type Once } from "../../engine/run.ts";
import type { Json } from "../../expressions/json.ts";
import { advice } from "../../expressions/suggest.ts";
import { limitsOf } from "../../runtime/commit/starter.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { maskedError } from "../../runtime/sealing/masks.ts";
import type { Firing } from "../../store/triggers.ts";
import { Overtaken } from "../../triggers/fire.ts";
import type { Backfill } from "../../triggers/schedule/backfill.ts";
import type { Scheduler } from "../../triggers/scheduler.ts";
import { isBackfill, type Occasion, type Trigger as Row, triggerId, type Waiting } from "../../triggers/trigger.ts";
import { CHECK, checkForSuccess, checksOf } from "../alerts/missing.ts";
import type { FlowDialect, Origin, SavedFlow } from "../dialect.ts";
import { isAutomatic } from "../triggers.ts";
import { type Fired, firedOf } from "../values/fired.ts";

const REPEATS: Record<Waiting["why"], Once["again"]> = {
  "on time": "refuse",
  "catch-up": "refuse",
  backfill: "refuse-while-going",
  "backfill unless succeeded": "refuse-unless-failed",
};

function onceFor({ name }: Row, { dueAt, why }: Waiting): Once {
  return { key: `${name} at ${new Date(dueAt).toJSON()}`, again: REPEATS[why] };
}

/** The notice that a followed flow's run sends as it ends. */
export type Ending = {
  run: { id: string; flow: string; status: EndStatus; output: Json; error: string | null };
  endedAt: number;
  depth: number;
  chain: string[];
};

type Follower = { flow: string; trigger: string; on: EndStatus[] };

/** Keeps the scheduler's rows in step with the flows, and turns their firings into runs. Only a server has one. */
export class FlowTriggers {
  readonly scheduler: Scheduler;
  readonly flows: FlowDialect;
  /** By the flow that they follow, for one revision of the catalog. */
  private followers = { revision: Number.NaN, of: new Map<string, Follower[]>() };

  constructor(scheduler: Scheduler, flows: FlowDialect) {
    this.scheduler = scheduler;
    this.flows = flows;
  }

  /** In the transaction that saves or retires the flow. */
  declare(editor: CatalogEditor, { name: owner, triggers, alerts, retired }: SavedFlow, origin?: Origin): void {
    const declarations = Object.entries(retired ? {} : triggers)
      .filter(([, trigger]) => isAutomatic(trigger))
      .map(([name, { kind, schedule, files, after, secret }]) => {
        return { name, kind, schedule, files, extra: { after: after ?? null, secret: secret ?? null } };
      });
    const checks = retired ? [] : checksOf(alerts);
    const declarer = {
      dialect: this.flows.name,
      owner,
      keepsAbsent: true,
      formerly: origin?.flow,
      takesOver: origin?.isEdit,
    };
    editor.also((transaction) => this.scheduler.declare(transaction, declarer, () => [...declarations, ...checks]));
  }

  list(flow?: string): Promise<Row[]> {
    return this.scheduler.runtime.store.triggers.list<Row>({ dialect: this.flows.name, owner: flow });
  }

  async get(flow: string, name: string): Promise<Row | undefined> {
    const id = triggerId(this.flows.name, flow, name);
    return (await this.scheduler.runtime.store.triggers.list<Row>({ id }))[0];
  }

  async find(flow: string, name: string): Promise<Row> {
    const row = await this.get(flow, name);
    if (row) return row;
    await this.flows.find(flow);
    const names = (await this.list(flow)).map((other) => other.name);
    const hint = names.length > 0 ? ` ${advice(name, names)}` : "";
    throw new Refusal("missing", `"${flow}" has no trigger ${JSON.stringify(name)} that fires by itself.${hint}`);
  }

  launchFor(row: Row, { due, file }: Occasion): Promise<Launch> {
    if (due && row.kind === CHECK) return checkForSuccess(this.scheduler.runtime, row, due.dueAt);
    if (due) {
      return this.launch(row, { dueAt: due.dueAt, facts: { backfill: isBackfill(due) } }, onceFor(row, due));
    }
    const { path = "", size = 0, modifiedAt = 0, agent } = file ?? {};
    const facts = {
      file: { path, name: basename(path), size, modified: new Date(modifiedAt).toJSON(), ...(agent && { agent }) },
    };
    return this.launch(row, { facts });
  }

  /** Finds the times that would be skipped as things stand. Each of the others is judged again when its turn comes. */
  async backfillOf(row: Row, times: number[], why: Waiting["why"]): Promise<Backfill> {
    const limitOf = (dueAt: number): string =>
      limitsOf({ dialect: row.dialect, flow: row.owner, once: onceFor(row, { dueAt, why }) })[0] as string;
    const holders = await this.scheduler.runtime.store.triggers.keyHolders(times.map(limitOf));
    const obstacles = new Map<number, string>();
    for (const dueAt of times) {
      const run = holders.get(limitOf(dueAt));
      if (run && (!hasEnded(run.status) || (why === "backfill unless succeeded" && run.status === "succeeded")))
        obstacles.set(dueAt, run.id);
    }
    return { times, why, obstacles };
  }

  /** Fires for a webhook's delivery, whose signature has been checked. */
  deliver(row: Row, facts: { body: Json; headers: Json; delivery: string | null }): Promise<Firing> {
    const { delivery } = facts;
    const once: Once | undefined = delivery ? { key: `${row.name} for ${delivery}`, again: "refuse" } : undefined;
    return this.scheduler.happen(row, delivery ?? undefined, () => this.launch(row, { facts }, once));
  }

  /** Has a graph's runs tell of their end, if some trigger waits for such an end by then. */
  telling(graph: Graph): Graph {
    return {
      ...graph,
      ended: (turn, outcome) => {
        graph.ended?.(turn, outcome);
        const { id, flow, output, error = null, depth } = turn.head;
        if (this.followersOf(flow, outcome.status).length === 0) return;
        const run = { id, flow, status: outcome.status, output, error };
        const payload: Ending = { run, endedAt: turn.nowMs, depth, chain: firedOf(turn.head).chain ?? [] };
        turn.messages.push({ to: id, body: { type: "notice", dialect: this.flows.name, payload } });
      },
    };
  }

  async follow({ run, endedAt, depth, chain }: Ending, masks: string[] | undefined): Promise<void> {
    const { catalog, limits } = this.scheduler.runtime;
    await catalog.refresh();
    for (const { flow, trigger } of this.followersOf(run.flow, run.status)) {
      const [row, link] = [await this.get(flow, trigger), `${flow}.${trigger}`];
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
        return { ...found, depth: depth + 1, masks };
      };
      await this.scheduler.happen(row, run.id, launch).catch((error: unknown) => {
        if (!(error instanceof Overtaken)) throw error;
      });
    }
  }

  private async launch({ owner, name }: Row, fired: Fired, once?: Once): Promise<Launch> {
    const launch = await this.flows.launchSaved(await this.flows.find(owner), { trigger: name, fired }, "manual");
    return { ...launch, extra: { ...launch.extra, fired }, once };
  }

  private followersOf(flow: string, status: EndStatus): Follower[] {
    const { revision } = this.scheduler.runtime.catalog;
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
