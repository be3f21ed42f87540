import type { CallMessage, RunEvent } from "../../engine/events.ts";
import type { Caller } from "../../engine/run.ts";
import { carries } from "../../store/families.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import type { Store } from "../../store/store.ts";
import type { Background } from "../background.ts";
import type { Definitions } from "../definitions.ts";
import { passedBy } from "../passed-files.ts";
import { Refusal } from "../refusal.ts";
import { maskedError, UNOPENED } from "../sealing/masks.ts";
import { Cascades } from "./cascade.ts";
import { Channels } from "./channels.ts";
import type { Committer } from "./committer.ts";
import { reaches } from "./family-messages.ts";
import type { Relay } from "./relay.ts";
import { startRun } from "./starter.ts";

const FLUSHED_AT_ONCE = 200;

/** The messages that the recipient sent in turn. */
type Delivery = Promise<StoredMessage[] | undefined>;

/**
 * Delivers the messages between runs. An event is taken from the store and deleted under its recipient's lock, so it
 * arrives once and in its sender's order, whichever servers try. A call is decided under a lock on its own row. Notices
 * may arrive again.
 */
export class Outbox {
  /** The runs whose calls this server is delivering. */
  readonly starting = new Set<string>();
  readonly cascades: Cascades;
  private readonly channels: Channels<Awaited<Delivery>>;
  private seenWaiting = new Set<string>();
  private sightings = new Map<string, number>();

  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
    private readonly definitions: Definitions,
    private readonly background: Background,
    relay: Relay,
  ) {
    this.channels = new Channels(store, background, (message) => this.deliver(message), relay);
    this.cascades = new Cascades(store, committer, background, this.channels);
  }

  /** Gives nothing if the message is left to wait in the store. */
  post(message: StoredMessage, isAwaited = false): Delivery | undefined {
    return this.channels.offer(message, isAwaited);
  }

  /** Delivers all that the store holds. */
  takeUp(): void {
    this.channels.scan();
  }

  /** Takes up the channels whose first message nobody has delivered since the last time. */
  async adopt(limit: number): Promise<void> {
    const waiting = await this.store.messageChannels(limit);
    for (const { channel, id } of waiting) {
      // Another server's cancel may be chasing runs that this one keeps starting. Joining in once holds those back.
      const isChasing =
        (carries(channel, "cancels") || carries(channel, "cascades")) && this.sightings.get(channel) === 1;
      if (isChasing || this.seenWaiting.has(id)) this.channels.adopt(channel);
    }
    this.sightings = new Map(waiting.map(({ channel }) => [channel, (this.sightings.get(channel) ?? 0) + 1]));
    this.seenWaiting = new Set(waiting.map(({ id }) => id));
  }

  /** A caller shows its child's id at once. If the call is still on its way, this resolves when the child has started. */
  async awaitStart(run: string): Promise<void> {
    for (const message of await this.store.undeliveredMessages({ to: run }))
      if (message.body.type === "call") await this.post(message, true);
  }

  /** Delivers what a run has sent, and drops its publications and what cannot be opened. A message's id begins with its sender's. */
  async flush(run: string): Promise<void> {
    const { store } = this;
    const next = await store.messageSizes({ after: run }, FLUSHED_AT_ONCE);
    for (const { id } of next.filter(({ id }) => id.startsWith(run))) {
      const [message] = await store.undeliveredMessages({ ids: [id] });
      if (message?.unopened || message?.body.type === "publication")
        await store.transaction((transaction) => transaction.deleteMessages([id]));
      else if (message) await this.post(message, true);
    }
  }

  /** Resolves once these messages have arrived, and those that they set off, up to so many runs away. */
  async delivered(messages: StoredMessage[], hops: number, seen = new Set<string>()): Promise<void> {
    if (hops === 0) return;
    const follow = async ({ id, channel = "", body }: StoredMessage): Promise<void> => {
      if (seen.has(id)) return;
      seen.add(id);
      const delivery = this.channels.underWay.get(id);
      if (delivery) await this.delivered((await delivery) ?? [], hops - 1, seen);
      else if (body.type === "cancel" || body.type === "cascade") await this.channels.idle(channel);
    };
    await Promise.all(messages.map(follow));
  }

  private async deliver(message: StoredMessage): Delivery {
    const { id, to, namespace, body, masks, lineage, unopened } = message;
    if (unopened) {
      // A forced cancel may have made it needless.
      const { sent } = await this.emptyInbox(message);
      if (!(await this.store.messageSizes({ ids: [id] }, 1)).length) return sent;
      throw new Error(`A message to the run ${to} waits. ${UNOPENED}`);
    }
    if (body.type === "call") {
      this.starting.add(to);
      return this.call(message, body).finally(() => this.starting.delete(to));
    }
    if (body.type === "cascade") return this.cascades.carry(message, body.below[0] ?? "").then(() => undefined);
    if ("caller" in body && body.caller) return this.ask(message, body.caller);
    if (body.type === "cancel" && body.force) return this.force(message);
    if (body.type !== "notice") return (await this.emptyInbox(message)).sent;
    await this.definitions.of(namespace).dialect(body.dialect).receive?.(body.payload, { masks, lineage });
    return this.committer.submit({
      run: to,
      namespace,
      isBackground: true,
      apply: (batch) => void batch.deleteMessage(id),
    });
  }

  /** Delivers a message whose sender then waits. For a run that is not there, it answers in its place. */
  private async ask(message: StoredMessage, { run, attempt }: Caller): Delivery {
    const child = message.to;
    await this.awaitStart(child);
    const { sent, isMissing } = await this.emptyInbox(message);
    if (!isMissing) return sent;
    const outcome = { status: "failed", error: `The run ${child} has been removed, or never started` } as const;
    return this.committer.submit({
      run,
      namespace: message.namespace,
      isBackground: true,
      apply(batch) {
        const live = batch.get(run);
        batch.deleteMessage(message.id);
        return live?.send({ type: "childEnded", attempt, child, outcome }) ? live.messages : undefined;
      },
    });
  }

  /** The child may have ended already, with a result that cannot be opened and that nothing else would deliver. */
  private async force(cancel: StoredMessage): Delivery {
    const { sent, parent } = await this.emptyInbox(cancel, true);
    const waiting = parent ? await this.store.undeliveredMessages({ to: parent.run }) : [];
    for (const message of waiting) if (message.unopened) this.post(message, true);
    return sent;
  }

  /** Delivers all that waits for a message's recipient, and tells of that run as far as the message reaches it. */
  private async emptyInbox(
    message: StoredMessage,
    mayGoApart = false,
  ): Promise<{ sent: Awaited<Delivery>; isMissing: boolean; parent?: Caller }> {
    const { to: run, namespace } = message;
    for (;;) {
      const { isEmpty, sent, parent } = await this.committer.submit({
        run,
        namespace,
        isBackground: true,
        readsInbox: true,
        mayGoApart,
        apply(batch) {
          const [isEmpty, found] = [batch.deliverInbox(run, batch.parts.evaluations), batch.getToAbandon(run)];
          const live = found && reaches(message, found.run.head) ? found : undefined;
          return { isEmpty, sent: live?.messages, parent: live?.run.head.unopened && live.run.head.parent };
        },
      });
      if (isEmpty) return { sent, isMissing: sent === undefined, parent };
    }
  }

  private async call(stored: StoredMessage, body: CallMessage): Delivery {
    const { id: message, to: child, namespace, masks, lineage } = stored;
    const { call, caller, wait, depth, requester } = body;
    const attempt = caller?.attempt ?? 0;
    const started = (id: string): RunEvent =>
      wait
        ? { type: "childFound", attempt, child, existing: id }
        : { type: "childEnded", attempt, child, outcome: { status: "succeeded", output: { id } } };
    let answer: RunEvent;
    let refusal: Refusal | undefined;
    try {
      // The run is in its caller's namespace, unless the dialect gives another.
      const launch = { namespace, ...(await this.definitions.of(namespace).dialect(call.dialect).launch(call)) };
      const passed = passedBy({ run: caller?.run ?? lineage?.at(-1) ?? "" }, call.input);
      const isAnswered = wait || !caller;
      const parent = wait ? caller : undefined;
      // In another namespace the run has no parent and begins a family, so nothing leads from it to its caller's runs.
      const ties = call.across ? { awaitedBy: parent && [{ ...parent, isForeign: true }] } : { parent, lineage };
      const id = await startRun(this.committer, this.definitions, {
        id: child,
        launch: { ...launch, ...ties, passed, depth, terms: body.terms, masks, requester },
        by: call.across ? `namespace ${call.across.from}` : caller?.run,
        view: ({ run }) => run.head.id,
        call: { message, isAnswered },
      });
      if (isAnswered && id === child) return undefined;
      answer = started(id);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusal = error;
      answer = { type: "childEnded", attempt, child, outcome: { status: "failed", error: error.message } };
    }
    const run = caller?.run ?? child;
    const { sent, isNew, hasChild } = await this.committer.submit({
      run,
      namespace,
      isBackground: true,
      call: { message, child },
      apply(batch) {
        // Another server may have answered it by now, or have started the child where this one was refused.
        const [isNew, hasChild] = [batch.hasCall(message), batch.get(child) !== undefined];
        const live = isNew && caller ? batch.get(run) : undefined;
        batch.deleteMessage(message);
        return { sent: live?.send(hasChild ? started(child) : answer) ? live.messages : undefined, isNew, hasChild };
      },
    });
    if (refusal && isNew && !caller)
      this.background.report(maskedError(new Error(`Could not start "${call.flow}": ${refusal.message}`), masks));
    // What waited for the child to start has no other delivery coming.
    if (!hasChild) await this.emptyInbox(stored);
    return sent;
  }
}
