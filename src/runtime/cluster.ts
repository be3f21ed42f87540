import type { Json, JsonObject } from "../expressions/json.ts";
import type { Store } from "../store/store.ts";
import type { Chores } from "./chores.ts";
import type { Clock } from "./clock.ts";
import type { ClusterDuties } from "./cluster-duties.ts";

const BEAT_MS = 1000;
/** A server that has been silent for this long is taken for dead. */
export const LEASE_MS = 10_000;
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

/** This server's place among others on one database. There is no leader: each does all of this for itself. */
export class Cluster {
  readonly topics = new Map<string, Gossip>();
  private readonly store: Store;
  private readonly clock: Clock;
  private readonly chores: Chores;
  private readonly serverId: string;
  private readonly duties: ClusterDuties;
  private readonly look: Throttle;
  private readonly announcement: Throttle;
  private hasPeers = false;
  /** Since when this server has beaten without a gap. */
  private steadySince: number | undefined;
  private lastBeatAt = 0;
  private cancelBeat: (() => void) | undefined;
  private isJoined = false;
  private hasLastBeatFailed = false;

  constructor(store: Store, clock: Clock, chores: Chores, serverId: string, duties: ClusterDuties) {
    this.store = store;
    this.clock = clock;
    this.chores = chores;
    this.serverId = serverId;
    this.duties = duties;
    this.look = new Throttle(clock, chores, store.bus ? GATHER_MS : LOOK_MS, async () => {
      if (!store.bus && this.hasPeers) this.look.ask();
      await duties.look();
    });
    this.announcement = new Throttle(clock, chores, GATHER_MS, async () => store.bus?.announce());
  }

  /** Must have resolved before this server claims anything, or others would take it for dead. */
  async join(): Promise<void> {
    await this.beat();
    this.isJoined = true;
    this.store.bus?.listen(() => this.look.ask());
    this.repeat();
  }

  /** Whether the database takes this server's heartbeats. One that hangs counts as failed after a lease. */
  get isInTouch(): boolean {
    return this.isJoined && !this.hasLastBeatFailed && this.clock.now() - this.lastBeatAt < LEASE_MS;
  }

  /** Says that this server has committed something. */
  announce(): void {
    if (this.hasPeers && this.store.bus) this.announcement.ask();
  }

  async leave(): Promise<void> {
    if (!this.isJoined) return;
    this.isJoined = false;
    this.cancelBeat?.();
    this.look.stop();
    this.announcement.stop();
    await this.store.leave(this.serverId).catch(this.chores.report);
  }

  private repeat(): void {
    if (this.isJoined)
      this.cancelBeat = this.clock.after(BEAT_MS, () => void this.chores.start(this.beat()).then(() => this.repeat()));
  }

  private async beat(): Promise<void> {
    const nowMs = this.clock.now();
    const state: JsonObject = Object.fromEntries(
      [...this.topics].map(([topic, gossip]) => [topic, gossip.since(nowMs - LEASE_MS)]),
    );
    const servers = await this.store.heartbeat({ id: this.serverId, seenAt: nowMs, state }).catch((error: unknown) => {
      this.hasLastBeatFailed = true;
      throw error;
    });
    this.hasLastBeatFailed = false;
    // After an outage or a jump of the clock, every server gets a whole lease to show that it is not silent.
    if (this.steadySince === undefined || Math.abs(nowMs - this.lastBeatAt) > LEASE_MS / 2) this.steadySince = nowMs;
    this.lastBeatAt = nowMs;

    // A beat that is dated in the future was the last before the clock was set back.
    const isRecent = (seenAt: number): boolean => seenAt > nowMs - LEASE_MS && seenAt < this.clock.now() + LEASE_MS;
    const peers = servers.filter(({ id, seenAt }) => id !== this.serverId && isRecent(seenAt));
    this.hasPeers = peers.length > 0;
    for (const peer of peers)
      for (const [topic, news] of Object.entries(peer.state)) this.topics.get(topic)?.merge(news);
    if (!this.isJoined || this.chores.isClosing) return;
    this.look.ask();
    const canJudge = nowMs - this.steadySince >= LEASE_MS;
    await this.duties.adopt((server) => canJudge && server !== this.serverId && !peers.some(({ id }) => id === server));
  }
}

/** Does work at once when asked, and then not again until it has ended and a pause has passed. */
class Throttle {
  private readonly clock: Clock;
  private readonly chores: Chores;
  private readonly pauseMs: number;
  private readonly work: () => Promise<unknown>;
  private state: "idle" | "busy" | "asked" | "stopped" = "idle";
  private cancelPause: (() => void) | undefined;

  constructor(clock: Clock, chores: Chores, pauseMs: number, work: () => Promise<unknown>) {
    this.clock = clock;
    this.chores = chores;
    this.pauseMs = pauseMs;
    this.work = work;
  }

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
        this.chores.report(error);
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
