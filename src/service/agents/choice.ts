import { type Agent, enrolledAgents } from "../../catalog/agents.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Presence } from "../../store/agents.ts";
import { holderOf } from "../../tasks/placement.ts";
import type { Needs } from "../needs.ts";
import { MAX_WAIT_MS } from "./protocol.ts";
import type { workIn } from "./waiting-room.ts";

/** How long a group is left for a less loaded agent, which may have died a moment ago. */
const PATIENCE_MS = 2000;
/** A connected agent's presence is noted more often than this. */
const SILENT_MS = 2 * MAX_WAIT_MS;

/** With `wait`, the agent should look again soon, since the other may not come. */
type Verdict = "take" | "leave" | "wait";

/** Decides which of the agents that have a queue's labels may claim from it. */
export class AgentChoice {
  /** By agent, its `seenAt` when it did not come for a group. It is not waited for until it has been heard from again. */
  private readonly absent = new Map<string, number>();

  constructor(private readonly needs: Needs) {}

  /** `awaited` has since when this agent has left work to each other one, as that was last seen. It is added to. */
  async verdict(agent: Agent, work: ReturnType<typeof workIn>, awaited: Map<string, number>): Promise<Verdict> {
    if (!work.isForGroup && work.users.length === 0) return "take";
    const { store, catalog, clock } = this.needs;
    const presences = await store.agents.presences();
    const labeled = enrolledAgents(catalog.in(work.namespace)).filter(work.isFor);
    const known = labeled.flatMap(({ id }) => presences.get(id) ?? []);
    const able = known.filter(({ users }) => work.users.every((user) => users?.includes(user)));
    // If none allows the users, any takes the command, and fails it with the reason.
    const candidates = able.length > 0 ? able : known;
    if (!candidates.some(({ name }) => name === agent.id)) return "leave";
    if (!work.isForGroup || candidates.length === 1) return "take";

    this.absent.delete(agent.id);
    const nowMs = clock.now();
    for (const { name, seenAt } of await this.byLoad(candidates)) {
      if (name === agent.id) break;
      if (nowMs - seenAt > SILENT_MS || this.absent.get(name) === seenAt) continue;
      const key = `${name} ${seenAt}`;
      const sinceMs = awaited.get(key) ?? nowMs;
      awaited.set(key, sinceMs);
      if (Math.abs(nowMs - sinceMs) < PATIENCE_MS) return "wait";
      this.absent.set(name, seenAt);
    }
    return "take";
  }

  async noteChosen({ id }: Agent): Promise<void> {
    const { store, clock } = this.needs;
    const presence = (await store.agents.presences(id)).get(id);
    if (presence) await store.agents.note({ ...presence, seenAt: clock.now(), chosenAt: clock.now() });
  }

  /** By the share of their slots that is in use. Equals take turns, so groups with short commands spread too. */
  private async byLoad(agents: Presence[]): Promise<Presence[]> {
    const held = groupBy(await this.needs.store.agents.held(), ({ server }) => server);
    const load = ({ name, slots }: Presence): number => (held.get(holderOf(name))?.length ?? 0) / slots;
    return agents.toSorted((a, b) => load(a) - load(b) || (a.chosenAt ?? 0) - (b.chosenAt ?? 0));
  }
}
