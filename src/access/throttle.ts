import { LRUCache } from "lru-cache";
import type { Clock } from "../runtime/clock.ts";
import { Refusal } from "../runtime/refusal.ts";

const FREE_FAILURES = 10;
/** An address is forgiven once it has sent no bad credential for this long. */
const MEMORY_MS = 60_000;
const PAUSE_MS = 1000;
const MAX_WAITING = 20;

interface Suspect {
  failures: number;
  lastFailureAt: number;
  waiting: number;
}

/**
 * Slows an address that keeps sending bad credentials. Right ones wait as long as wrong ones, or the speed of the answer
 * would tell them apart. Those that have worked from the address are spared, since many callers may share a proxy.
 */
export class Throttle {
  private readonly suspects = new LRUCache<string, Suspect>({ max: 10_000 });
  /** By credential, the addresses that it has worked from. */
  private readonly proven = new LRUCache<string, Set<string>>({ max: 10_000 });

  constructor(
    private readonly clock: Clock,
    private readonly onSlowed: (address: string) => void,
  ) {}

  /** Gives what to wait for before the credential is looked at, if anything. */
  pause(address: string, credential: string): Promise<void> | undefined {
    const suspect = this.suspect(address);
    if (!suspect || suspect.failures < FREE_FAILURES || this.proven.get(credential)?.has(address)) return undefined;
    if (suspect.waiting >= MAX_WAITING)
      throw new Refusal("throttled", "Too many wrong keys have come from this address. Try again in a moment.");
    suspect.waiting++;
    return new Promise<void>((resolve) => this.clock.after(PAUSE_MS, () => resolve())).then(
      () => void suspect.waiting--,
    );
  }

  passed(address: string, credential: string): void {
    if (!this.proven.get(credential)?.add(address)) this.proven.set(credential, new Set([address]));
  }

  failed(address: string, credential: string): void {
    const suspect = this.suspect(address) ?? { failures: 0, lastFailureAt: 0, waiting: 0 };
    suspect.lastFailureAt = this.clock.now();
    this.suspects.set(address, suspect);
    this.proven.delete(credential);
    if (++suspect.failures === FREE_FAILURES) this.onSlowed(address);
  }

  private suspect(address: string): Suspect | undefined {
    const suspect = this.suspects.get(address);
    return suspect && this.clock.now() - suspect.lastFailureAt < MEMORY_MS ? suspect : undefined;
  }
}
