import { digestOf } from "../../runtime/digest.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import type { Fire, SourceServer, TriggerEvent } from "../kind.ts";
import { fillUrl } from "../secret-url.ts";
import { eventOf } from "./event.ts";
import type { Filter } from "./filter.ts";
import { describeImapError, Expunged, type Listed, Mailbox, Withheld } from "./mailbox.ts";
import {
  after,
  fingerprintOf,
  firstPast,
  isRenumbered,
  type Position,
  passedOver,
  sortFound,
  startOver,
} from "./position.ts";
import { readImapUrl } from "./url.ts";

export type Email = Filter & {
  url: string;
  folder?: string;
  /** When a trigger was first saved with this folder. */
  savedAt?: number;
};

export async function watch(
  email: Email,
  from: Position | undefined,
  fire: Fire<Position>,
  signal: AbortSignal,
  server: SourceServer,
): Promise<void> {
  const { clock } = server;
  const url = readImapUrl(fillUrl(email.url, server));
  const folder = email.folder ?? (url.path || "INBOX");
  // Not the host, which has many names. Another server's folder has another validity.
  const account = digestOf([url.user.toLowerCase(), email.folder ? "" : url.path]);
  const first = firstPast(Math.max(email.savedAt ?? 0, from ? clock.now() : 0));
  let [position, stored] = [from?.account === account ? from : undefined, from];

  async function take(mailbox: Mailbox, before: Position, mail: Listed): Promise<Position> {
    let event: TriggerEvent<Position> | undefined;
    let fingerprint: string | undefined;
    try {
      const beginning = await mailbox.beginningOf(mail);
      fingerprint = fingerprintOf(mail, beginning);
      event = await eventOf({ uid: mail.uid, beginning, bytes: mailbox.whole(mail, beginning) }, email, server, signal);
    } catch (error) {
      if (error instanceof Withheld)
        event = { subject: `mail ${mail.uid}`, refusal: new Refusal("invalid", error.message) };
      else if (!(error instanceof Expunged)) throw error;
    }
    const next = after(before, mail, fingerprint, clock.now());
    if (!event) return next;
    const id = digestOf([account, next.validity, mail.uid, mail.arrivedAt, fingerprint]);
    // One that was only passed over need not be remembered for a week.
    await fire({ ...event, id: event.refusal?.code === "conflict" ? undefined : id, position: next });
    stored = next;
    return next;
  }

  async function catchUp(mailbox: Mailbox, from: Position): Promise<Position> {
    const { found } = from;
    let next = from;
    if (found) {
      const { fresh, old, last } = await sortFound(mailbox, found);
      if (last && next.recent.length === 0) next = { ...next, recent: [last] };
      for (const mail of fresh) if (mail.uid > next.uid) next = await take(mailbox, next, mail);
      next = { ...next, uid: found.lastUid, found: undefined };
      if (old > 0) await fire({ ...passedOver(old, found), position: next });
    }
    for await (const mail of mailbox.list(await mailbox.uidsAfter(next.uid))) next = await take(mailbox, next, mail);
    return next;
  }

  try {
    const mailbox = await Mailbox.open(url, folder, { guard: await server.guard(), clock }, signal);
    while (!signal.aborted) {
      const numbering = await mailbox.look();
      server.showProblem(undefined);
      if (!position || isRenumbered(position, numbering))
        position = await startOver(mailbox, account, numbering.validity, position ?? first);
      position = await catchUp(mailbox, position);
      if (position !== stored) await server.keepPosition(position);
      stored = position;
      await mailbox.wait();
    }
  } catch (error) {
    if (error instanceof Refusal || error instanceof StoreUnavailable) throw error;
    if (!signal.aborted) throw new Error(describeImapError(error, url, folder));
  }
}
