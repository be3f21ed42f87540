import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { Json } from "../../expressions/json.ts";
import { footprint } from "../../expressions/limits.ts";
import { carries, PUBLICATIONS } from "../../store/families.ts";
import { countWithin } from "../../store/rows.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { Background } from "../background.ts";
import { BUDGETS } from "../budgets.ts";
import { Tally } from "../tally.ts";

/** What one channel may have under way. All channels of one sort together may have four times as much. */
export const SHARE: Load = { count: 128, bytes: BUDGETS.messages / 8 };
const ALL: Load = { count: 4 * SHARE.count, bytes: 4 * SHARE.bytes };
/** Cancels go in larger batches, since someone is waiting for the last of them. */
export const CANCELS_SHARE: Load = { ...SHARE, count: 2 * SHARE.count };
const CHANNELS_PER_PAGE = 1000;

type Load = { count: number; bytes: number };

interface Channel extends Load {
  name: string;
  /** That of its last message. It is not known of a channel that has only been found in the store. */
  namespace: string;
  /** The load that it is part of. */
  total: Load;
  share: Load;
  /** Set while the store has more: the last id that was read. */
  after?: string;
  /** Messages before `after` have been left in the store since. */
  hasMissed?: boolean;
  onIdle: (() => void)[];
}

/** Bounds the messages that are in memory. The others wait in the store, from which the channels are read in turn. */
export class Channels<Result> {
  readonly underWay = new Map<string, Promise<Result | undefined>>();
  private readonly channels = new Map<string, Channel>();
  /** Cancels have their own budget, so they never wait for the work that they are about. */
  private readonly cancels: Load = { count: 0, bytes: 0 };
  /** A cascade waits for its family's cancels, so it must not use up their budget. */
  private readonly cascades: Load = { count: 0, bytes: 0 };
  private readonly others: Load = { count: 0, bytes: 0 };
  /** How many messages each namespace has under way. */
  private readonly byNamespace = new Tally();
  /** Those that have more in the store, in order of their turns. */
  private readonly behind = new Set<Channel>();
  /** Set while the store may have channels that are not known here: the last name that was read. */
  private scanAfter: string | undefined;
  private mustScan = false;
  private isReading = false;

  constructor(
    private readonly store: Store,
    private readonly background: Background,
    private readonly deliver: (message: StoredMessage) => Promise<Result>,
    /** Takes the channels of publications, which may wait for long and so have no part in these budgets. */
    private readonly relay?: { wake(channel: string): void },
  ) {}

  /** Delivers a message now if there is room and nothing is before it, or if someone waits for it. */
  offer(message: StoredMessage, isAwaited = false): Promise<Result | undefined> | undefined {
    if (message.body.type === "publication") return void this.relay?.wake(message.channel ?? "");
    if (this.background.isClosing || this.underWay.has(message.id)) return this.underWay.get(message.id);
    const channel = this.channel(message.channel ?? "");
    channel.namespace = message.namespace ?? DEFAULT_NAMESPACE;
    if (isAwaited || (channel.after === undefined && this.mayGo(channel))) return this.begin(channel, message);
    if (this.behind.size < 2 * CHANNELS_PER_PAGE || channel.count > 0 || this.behind.has(channel))
      this.readStored(channel.name);
    else {
      this.mustScan = true;
      this.dropIfIdle(channel);
    }
    return undefined;
  }

  /** Has what the store holds of a channel delivered. */
  private readStored(name: string): void {
    if (carries(name, PUBLICATIONS)) {
      this.relay?.wake(name);
      return;
    }
    const channel = this.channel(name);
    channel.hasMissed = channel.after !== undefined;
    channel.after ??= "";
    this.behind.add(channel);
    this.wake();
  }

  /** As `readStored`, unless this server is going through the channel already. */
  adopt(name: string): void {
    if (this.channels.get(name)?.after === undefined) this.readStored(name);
  }

  /** Has all that the store holds delivered. */
  scan(): void {
    this.mustScan = true;
    this.wake();
  }

  /** Resolves once this server has nothing left to deliver in a channel. */
  idle(name: string): Promise<void> {
    const channel = this.background.isClosing ? undefined : this.channels.get(name);
    return new Promise((resolve) => (channel ? channel.onIdle.push(resolve) : resolve()));
  }

  private channel(name: string): Channel {
    const total = carries(name, "cancels") ? this.cancels : carries(name, "cascades") ? this.cascades : this.others;
    const share = total === this.cancels ? CANCELS_SHARE : SHARE;
    const channel = this.channels.get(name) ?? {
      name,
      namespace: DEFAULT_NAMESPACE,
      total,
      share,
      count: 0,
      bytes: 0,
      onIdle: [],
    };
    this.channels.set(name, channel);
    return channel;
  }

  private dropIfIdle(channel: Channel): void {
    if (channel.count > 0 || channel.after !== undefined) return;
    this.channels.delete(channel.name);
    for (const resolve of channel.onIdle) resolve();
  }

  private begin(channel: Channel, message: StoredMessage): Promise<Result | undefined> {
    const bytes = footprint(message.body as Json);
    const { namespace } = channel;
    const add = (sign: number): void => {
      this.byNamespace.add(namespace, sign);
      for (const load of [channel, channel.total]) {
        load.count += sign;
        load.bytes += sign * bytes;
      }
    };
    add(1);
    const delivery = this.background
      .start(this.background.retryUntilStored(() => this.deliver(message)))
      .finally(() => {
        this.underWay.delete(message.id);
        add(-1);
        this.dropIfIdle(channel);
        this.wake();
      });
    this.underWay.set(message.id, delivery);
    return delivery;
  }

  private wake(): void {
    if (this.background.isClosing)
      for (const { onIdle } of this.channels.values()) for (const resolve of onIdle.splice(0)) resolve();
    else if (!this.isReading && (this.behind.size > 0 || this.mustScan || this.scanAfter !== undefined)) {
      this.isReading = true;
      void this.background.start(this.read());
    }
  }

  private async read(): Promise<void> {
    try {
      while (!this.background.isClosing) {
        const channel = this.next();
        const isScanning = (this.mustScan || this.scanAfter !== undefined) && this.behind.size < CHANNELS_PER_PAGE;
        if (!channel && !isScanning) return;
        await this.background.retryUntilStored(() =>
          channel && !isScanning ? this.refill(channel) : this.findChannels(),
        );
      }
    } finally {
      this.isReading = false;
      if (this.background.isClosing) this.wake();
    }
  }

  private next(): Channel | undefined {
    // With half its share free, one read gives a channel many messages.
    const ready = [...this.behind].filter((channel) => this.mayGo(channel) && channel.count <= channel.share.count / 2);
    ready.sort((a, b) => this.byNamespace.of(a.namespace) - this.byNamespace.of(b.namespace));
    return ready.find(({ total }) => total === this.cancels) ?? ready[0];
  }

  private async findChannels(): Promise<void> {
    const isFirstPage = this.scanAfter === undefined;
    if (isFirstPage) this.mustScan = false;
    const found = await this.store.messageChannels(CHANNELS_PER_PAGE, this.scanAfter).catch((error: unknown) => {
      this.mustScan ||= isFirstPage;
      throw error;
    });
    for (const { channel } of found) this.readStored(channel);
    this.scanAfter = found[CHANNELS_PER_PAGE - 1]?.channel;
  }

  private async refill(channel: Channel): Promise<void> {
    const room = (of: keyof Load): number => Math.min(channel.share[of] - channel[of], ALL[of] - channel.total[of]);
    if (!channel.after) channel.hasMissed = false;
    const [count, bytes] = [Math.max(1, room("count")), Math.max(1, room("bytes"))];
    const sizes = await this.store.messageSizes({ channel: channel.name, after: channel.after }, count);
    const ids = sizes.slice(0, countWithin(sizes, bytes)).map(({ id }) => id);
    const isLast = ids.length === sizes.length && sizes.length < count;
    const wanted = ids.filter((id) => !this.underWay.has(id));
    for (const message of wanted.length > 0 ? await this.store.undeliveredMessages({ ids: wanted }) : [])
      this.offer(message, true);
    this.behind.delete(channel);
    if (isLast) channel.after = channel.hasMissed ? "" : undefined;
    else channel.after = ids.at(-1);
    if (channel.after !== undefined) this.behind.add(channel);
    this.dropIfIdle(channel);
  }

  private mayGo({ name, namespace, count, bytes, total, share }: Channel): boolean {
    // At an equal pace, a cancel would never catch up with a family that is growing.
    if (carries(name, "starts") && this.channels.has(name.replace("starts", "cancels"))) return false;
    // A namespace that has little of the load is not to blame for it, and has some more room.
    const scale = this.byNamespace.of(namespace) < total.count / 4 ? 1.5 : 1;
    const hasRoom = total.count < ALL.count * scale && total.bytes < ALL.bytes * scale;
    return hasRoom && count < share.count && bytes < share.bytes;
  }
}
