import type { Json, JsonObject } from "../../expressions/json.ts";
import type { ServerRecord } from "../../store/shared-store.ts";
import type { Store } from "../../store/store.ts";
import type { Background } from "../background.ts";
import { BUDGETS } from "../budgets.ts";
import type { Clock } from "../clock.ts";
import type { Fence } from "../dispatch/fence.ts";
import type { Outages } from "../outages.ts";
import type { ClusterDuties } from "./duties.ts";

const BEAT_MS = 1000;
/** A server that has been silent for this long is taken for dead. */
export const LEASE_MS = 10_000;
/**
 * How long others leave a silent server's fenced work alone. The server cannot tell an outage of the database from being
 * cut off, and must stop that work in either case. One that is alone waits longer, since only a newcomer could take over.
 */
export const FENCE_MS = { withPeers: 30_000, alone: 300_000 };
const FENCE_MARGIN_MS = 10_000;
/** How often a server asks for news where the database cannot bring any. */
const LOOK_MS = 50;
/** News that comes faster than this is looked at, or announced, once. */
const GATHER_MS = 5;

/** Something that each server knows in memory, and tells the others with its heartbeat. */
export interface Gossip {
  /** What has changed since that time. */
  since(atMs: number): Json;
  merge(news: Json): void;
}

/** Tells a server that has died from one that is only out of touch, where its host allows that. */
export interface Processes {
  readonly self: JsonObject;
  /** A predecessor fell silent before this server joined. */
  hasExited(other: JsonObject, isPredecessor: boolean): Promise<boolean>;
}

/** Goes with each heartbeat. Within `fenceMs` the server stops its fenced work, unless a later one gets through. */
type Pledge = { fenceMs: number; process: JsonObject | null };

interface Parts {
  store: Store;
  clock: Clock;
  background: Background;
  serverId: string;
  duties: ClusterDuties;
  fence: Fence;
  outages: Outages;
  processes: Processes | undefined;
}

/** This server's place among others on one database. There is no leader: each does all of this for itself. */
export class Cluster {
  readonly topics = new Map<string, Gossip>();
  /** The most memory that any other live server has for one run. */
  runMemoryOfPeers = 0;
  /** How many other servers were alive at the last heartbeat. */
  peerCount = 0;
  private readonly look: Throttle;
  private readonly announcement: Throttle;
  /** The oldest revision of the catalog that a live server had at this one's last heartbeat. */
  private revisionOfPeers = -1;
  /** Since when this server has beaten without a gap. */
  private steadySince: number | undefined;
  private joinedAt = 0;
  private lastBeatAt = 0;
  private fenceAt = Number.POSITIVE_INFINITY;
  private cancelBeat: (() => void) | undefined;
  private isJoined = false;
  private isAdopting = false;
  private hasLastBeatFailed = false;

  constructor(private readonly parts: Parts) {
    const { store, clock, background, duties } = parts;
    this.look = new Throttle(clock, background, store.bus ? GATHER_MS : LOOK_MS, async () => {
      if (!store.bus && this.hasPeers) this.look.ask();
      await duties.look();
    });
    this.announcement = new Throttle(clock, background, GATHER_MS, async () => store.bus?.announce());
  }

  private get hasPeers(): boolean {
    return this.peerCount > 0;
  }

  /** Must have resolved before this server claims anything, or others would take it for dead. */
  async join(): Promise<void> {
    await this.beat();
    this.isJoined = true;
    this.joinedAt = this.lastBeatAt;
    // Whoever called while no server was up got no answer.
    if (!this.hasPeers) this.parts.outages.note();
    this.parts.store.bus?.listen(() => this.look.ask());
    this.repeat();
  }

  /** Whether the database takes this server's heartbeats. One that hangs counts as failed after a lease. */
  get isInTouch(): boolean {
    return this.isJoined && !this.hasLastBeatFailed && this.parts.clock.now() - this.lastBeatAt < LEASE_MS;
  }

  /** Resolves once each live server works from this revision of the catalog, or this one cannot tell. */
  async untilPeersKnow(revision: number): Promise<void> {
    const { background } = this.parts;
    while (this.revisionOfPeers < revision && this.isInTouch && !background.isClosing) await background.pause(LOOK_MS);
  }

  /** Says that this server has committed something. */
  announce(): void {
    if (this.hasPeers && this.parts.store.bus) this.announcement.ask();
  }

  async leave(): Promise<void> {
    const { store, background, serverId, fence } = this.parts;
    fence.cancel();
    if (!this.isJoined) return;
    this.isJoined = false;
    this.cancelBeat?.();
    this.look.stop();
    this.announcement.stop();
    await store.leave(serverId).catch(background.report);
  }

  private repeat(): void {
    const { clock, background, outages } = this.parts;
    if (!this.isJoined) return;
    this.cancelBeat = clock.after(BEAT_MS, (lateMs) => {
      outages.noteDelay(lateMs);
      void background.start(this.beat()).then(() => this.repeat());
    });
  }

  private async beat(): Promise<void> {
    const { store, clock, background, serverId, outages, processes } = this.parts;
    const nowMs = clock.now();
    const state: JsonObject = Object.fromEntries(
      [...this.topics].map(([topic, gossip]) => [topic, gossip.since(nowMs - LEASE_MS)]),
    );
    const fenceMs = this.hasPeers ? FENCE_MS.withPeers : FENCE_MS.alone;
    const fenceAt = nowMs + fenceMs;
    state.pledge = { fenceMs, process: processes?.self ?? null } satisfies Pledge;
    state.revision = this.parts.duties.revision;
    state.runMemory = BUDGETS.run;
    // It may be stored even if no answer comes.
    if (fenceAt < this.fenceAt && this.isJoined) this.moveFence(fenceAt);
    const servers = await store.heartbeat({ id: serverId, seenAt: nowMs, state }).catch((error: unknown) => {
      this.hasLastBeatFailed = true;
      outages.noteFailure(error);
      throw error;
    });
    this.hasLastBeatFailed = false;
    outages.noteDelay(clock.now() - nowMs);
    // One that answers after `leave` must set no timer.
    if (this.isJoined || this.steadySince === undefined) this.moveFence(fenceAt);
    // After an outage or a jump of the clock, every server gets a whole lease to show that it is not silent.
    if (this.steadySince === undefined || Math.abs(nowMs - this.lastBeatAt) > LEASE_MS / 2) this.steadySince = nowMs;
    this.lastBeatAt = nowMs;

    // A beat that is dated in the future was the last before the clock was set back.
    const isRecent = (seenAt: number): boolean => seenAt > nowMs - LEASE_MS && seenAt < clock.now() + LEASE_MS;
    const peers = servers.filter(({ id, seenAt }) => id !== serverId && isRecent(seenAt));
    this.peerCount = peers.length;
    this.revisionOfPeers = Math.min(Number(state.revision), ...peers.map((peer) => Number(peer.state.revision ?? -1)));
    this.runMemoryOfPeers = Math.max(0, ...peers.map((peer) => Number(peer.state.runMemory ?? 0)));
    // Workers may be waiting on that server with their results.
    if (peers.some(({ seenAt }) => seenAt < nowMs - 2 * BEAT_MS)) outages.note();
    for (const peer of peers)
      for (const [topic, news] of Object.entries(peer.state)) this.topics.get(topic)?.merge(news);
    if (!this.isJoined) return;
    this.look.ask();
    if (background.isClosing || this.isAdopting) return;
    // However long this takes, it must not hold up the next heartbeat.
    this.isAdopting = true;
    void background.start(this.adopt(servers, peers, nowMs, this.steadySince)).then(() => {
      this.isAdopting = false;
    });
  }

  private moveFence(fenceAt: number): void {
    this.fenceAt = fenceAt;
    this.parts.fence.renew(fenceAt, FENCE_MARGIN_MS);
  }

  private async adopt(
    servers: ServerRecord[],
    peers: ServerRecord[],
    nowMs: number,
    steadySince: number,
  ): Promise<void> {
    const { serverId, duties, processes } = this.parts;
    const [alive, beforeFence] = [new Set([serverId, ...peers.map(({ id }) => id)]), new Set<string>()];
    for (const { id, seenAt, state } of servers.filter(({ id }) => !alive.has(id))) {
      const { fenceMs = 0, process } = (state.pledge ?? {}) as Partial<Pledge>;
      const fenceAt = (seenAt > nowMs ? steadySince : seenAt) + fenceMs;
      if (fenceAt <= nowMs) continue;
      if (!process || !(await processes?.hasExited(process, seenAt < this.joinedAt))) beforeFence.add(id);
    }
    const canJudge = nowMs - steadySince >= LEASE_MS;
    await duties.adopt((server) => canJudge && !alive.has(server), beforeFence);
  }
}

/** Does work at once when asked, and then not again until it has ended and a pause has passed. */
class Throttle {
  private state: "idle" | "busy" | "asked" | "stopped" = "idle";
  private cancelPause: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly pauseMs: number,
    private readonly work: () => Promise<unknown>,
  ) {}

  ask(): void {
    if (this.state === "busy") this.state = "asked";
    if (this.state !== "idle") return;
    this.state = "busy";
    this.work().then(
      () => this.pause(),
      (error: unknown) => {
        // The next heartbeat asks again, so an outage is not reported many times a second.
        if (this.state === "stopped") return;
        this.state = "idle";
        this.background.report(error);
      },
    );
  }

  stop(): void {
    this.state = "stopped";
    this.cancelPause?.();
  }

  private pause(): void {
    if (this.state === "stopped") return;
    this.cancelPause = this.clock.after(this.pauseMs, () => {
      const wasAsked = this.state === "asked";
      this.state = "idle";
      if (wasAsked) this.ask();
    });
  }
}
