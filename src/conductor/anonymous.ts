import { hostname } from "node:os";
import { SUBMISSION } from "../catalog/submissions.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Json, member, stringifyJson } from "../expressions/json.ts";
import { LEASE_MS } from "../runtime/cluster/cluster.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Needs } from "../service/needs.ts";
import type { Trigger } from "../triggers/trigger.ts";
import { CONDUCTOR } from "./rows/extra.ts";
import { savedOf } from "./schedules/schedule.ts";
import { all, among } from "./search/fields.ts";
import { namesSecret } from "./secrets.ts";

const OPTION = "--anonymous-conductor";
const TOPIC = "anonymous-conductor";
const RUNS_NAMED = 50;

/** Anything that Conductor's clients save. Release 0.1.0 marked the handlers and schedules that it kept for keys. */
export type Saved = { name: string; version?: number; hasKey?: boolean };

/** What keeps something from callers without a key, if anything does. */
export function whyKeyed(saved: object): string | undefined {
  if (namesSecret(stringifyJson(saved))) return "names a secret";
  return "hasKey" in saved && saved.hasKey ? "was saved with a key by release 0.1.0" : undefined;
}

/**
 * Opens Conductor's side to callers without a key. Whoever may save one definition can change what others do, so they
 * cannot be kept from just some: the store must hold nothing of Conductor's that needs a key.
 */
export class AnonymousAccess {
  private readonly reasons = new WeakMap<Saved, string | undefined>();
  private readonly isClear: () => boolean;
  private isOn = false;

  /** `registered` has each kind under the noun that its submissions have. */
  constructor(
    private readonly needs: Needs,
    private readonly registered: Record<string, { kind: string; all(): Saved[] }>,
  ) {
    const kinds = [SUBMISSION, ...Object.values(registered).map(({ kind }) => kind)];
    this.isClear = needs.catalog.cached(kinds, () => this.keyedEntries().length === 0);
  }

  /** Call it before the server joins its cluster, whose other servers then save no secret's name either. */
  async open(): Promise<void> {
    await this.needs.catalog.refresh();
    const found = [...this.keyedEntries(), ...(await this.keyedSchedules()), ...(await this.keyedRuns())];
    if (found.length > 0)
      throw new Refusal(
        "invalid",
        `${OPTION} would open these to everyone, and they need a key:
${found.map((line) => `  ${line}`).join("\n")}
Start without that option, and give each worker and client a key.
Or start without it once, and with a key: delete what names a secret, save the other handlers and schedules again,
reject the submissions, and remove each run with DELETE /api/workflow/ID/remove?archiveWorkflow=false.`,
      );
    this.isOn = true;
    this.needs.runs.cluster.topics.set(TOPIC, { since: hostname, merge() {} });
  }

  /** For a caller without a key. Others may have saved anything while they took this server for dead. */
  demandOpen(): void {
    if (this.isClear()) return;
    throw new Refusal(
      "unauthorized",
      `This needs a key in spite of ${OPTION}, since another server has saved something that needs one. Restarting this server lists it.`,
    );
  }

  /** Refuses what names a secret while any server of the store has the option, which opens only `default`. */
  async demandSavable(item: Json | object): Promise<void> {
    if (this.needs.namespace !== DEFAULT_NAMESPACE || !namesSecret(stringifyJson(item))) return;
    const server = this.isOn ? "this server" : await this.openPeer();
    if (!server) return;
    throw new Refusal(
      "invalid",
      `${member(item as Json, "name")} names a secret, which no Conductor definition may while ${server} has ${OPTION}. Restart it without that option, or use a flow.`,
    );
  }

  private async openPeer(): Promise<string | undefined> {
    const { store, clock } = this.needs;
    const servers = store.isShared ? await store.servers() : [];
    const host = servers.find(({ seenAt, state }) => state[TOPIC] && seenAt > clock.now() - LEASE_MS)?.state[TOPIC];
    return host ? `the server on ${host}` : undefined;
  }

  private keyedEntries(): string[] {
    const saved = Object.entries(this.registered).flatMap(([noun, registry]) =>
      registry.all().flatMap((item) => {
        if (!this.reasons.has(item)) this.reasons.set(item, whyKeyed(item));
        return lineOf(noun, item, this.reasons.get(item));
      }),
    );
    const submitted = this.needs.submissions
      .all()
      .filter(({ kind }) => kind in this.registered)
      .flatMap((draft) =>
        lineOf(`submission ${draft.id} of the ${draft.kind}`, draft, whyKeyed(JSON.parse(draft.body))),
      );
    return [...saved, ...submitted];
  }

  private async keyedSchedules(): Promise<string[]> {
    const rows = await this.needs.store.triggers.list<Trigger>({ dialect: CONDUCTOR, kind: "schedule" });
    return rows.map(savedOf).flatMap((saved) => lineOf("schedule", saved.schedule, whyKeyed(saved)));
  }

  /** One that has ended counts too: it can be read, and run again. */
  private async keyedRuns(): Promise<string[]> {
    const { store } = this.needs;
    const where = all(among("run.dialect", CONDUCTOR), among("run.guarded", 1));
    const { hits, total } = await store.search.runs(where, { limit: RUNS_NAMED });
    const heads = total > 0 ? await store.listRuns({ ids: hits, limit: RUNS_NAMED }) : [];
    const lines = heads.map(({ id, flow }) => `The run ${id} of ${flow} may hold what a secret gave`);
    return total > lines.length ? [...lines, `So may ${total - lines.length} older runs`] : lines;
  }
}

function lineOf(noun: string, { name, version }: Saved, reason: string | undefined): string[] {
  return reason ? [`The ${noun} ${name}${version === undefined ? "" : `, version ${version},`} ${reason}`] : [];
}
