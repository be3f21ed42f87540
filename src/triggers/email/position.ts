// A mail is new if its UID is above the position's. Only where the folder's numbers are not known, at first and after
// the server has given out new ones, do the time of arrival and the content decide.
import { createHash } from "node:crypto";
import { Refusal } from "../../runtime/refusal.ts";
import type { TriggerEvent } from "../kind.ts";
import { Expunged, type Listed, type Mailbox, type Numbering, Withheld } from "./mailbox.ts";

const MAILS_REMEMBERED = 50;
/** How slow the mail server's clock may be, which IMAP cannot ask for. */
const SLOW_CLOCK_MS = 10 * 60_000;

/** What tells old mails from new ones without their numbers. */
type Past = {
  /** What arrived before this is old. */
  since: number;
  /** The fingerprints of the last mails, which may have arrived in that very second. */
  recent: string[];
  /** No mail has fired yet, so one that is unread and seems a little older is taken for new. */
  isFirst?: boolean;
};

export type Position = Past & {
  /** A digest of whose mailbox it is. */
  account: string;
  validity: string;
  /** The last that has been dealt with. */
  uid: number;
  /** The mails that the folder had when its numbers were first seen, until all of those have been dealt with. */
  found?: Past & { lastUid: number };
};

export function fingerprintOf({ size }: Listed, beginning: Buffer): string {
  return `${size} ${createHash("sha256").update(beginning).digest("base64url").slice(0, 16)}`;
}

/** A folder that was restored from a backup may have the same validity, and give out its last numbers again. */
export function isRenumbered(position: Position, { validity, nextUid }: Numbering): boolean {
  return position.validity !== validity || nextUid <= position.uid;
}

export function firstPast(sinceMs: number): Past {
  return { since: Math.floor(sinceMs / 1000) * 1000, recent: [], isFirst: true };
}

export async function startOver(mailbox: Mailbox, account: string, validity: string, past: Past): Promise<Position> {
  const { since, recent, isFirst } = past;
  const lastUid = (await mailbox.uidsAfter(0)).at(-1) ?? 0;
  return { account, validity, uid: 0, since, recent, found: { since, recent, isFirst, lastUid } };
}

export function after(position: Position, mail: Listed, fingerprint: string | undefined, nowMs: number): Position {
  // Whoever puts a mail in a folder may give it any time, and one in the future would make later mails look old.
  const since = Math.max(position.since, mail.arrivedAt <= nowMs ? mail.arrivedAt : 0);
  const recent = [...position.recent, ...(fingerprint ? [fingerprint] : [])].slice(-MAILS_REMEMBERED);
  return { ...position, uid: mail.uid, since, recent };
}

/** Sorts the mails that were found. `last` is the fingerprint of the last old one, if none is known yet. */
export async function sortFound(
  mailbox: Mailbox,
  { since, recent, isFirst, lastUid }: Required<Position>["found"],
): Promise<{ fresh: Listed[]; old: number; last?: string }> {
  const [unknown, missing] = [[] as Listed[], [...recent]];
  let [lastKnown, lastOld]: (Listed | undefined)[] = [];
  const uids = (await mailbox.uidsAfter(0)).filter((uid) => uid <= lastUid);
  for await (const mail of mailbox.list(uids)) {
    const mayBeKnown = mail.arrivedAt >= since && missing.some((known) => known.startsWith(`${mail.size} `));
    const at = mayBeKnown ? missing.indexOf((await fingerprintIn(mailbox, mail)) ?? "") : -1;
    if (mail.arrivedAt < since - (isFirst && !mail.isRead ? SLOW_CLOCK_MS : 0)) lastOld = mail;
    else if (at < 0) unknown.push(mail);
    else {
      missing.splice(at, 1);
      lastKnown = mail;
    }
  }
  // A restore may give every mail a new time. What came before a known mail, in both number and time, is old too.
  const fresh = unknown.filter(
    ({ uid, arrivedAt }) => !lastKnown || uid > lastKnown.uid || arrivedAt > lastKnown.arrivedAt,
  );
  return {
    fresh,
    old: uids.length - fresh.length,
    last: lastOld && recent.length === 0 ? await fingerprintIn(mailbox, lastOld) : undefined,
  };
}

/** For the record, so that nobody waits in vain for one of them. */
export function passedOver(count: number, { isFirst }: Past): TriggerEvent<never> {
  const why = isFirst ? "Older than the trigger" : "Taken for old when the mail server renumbered the folder";
  return {
    subject: count === 1 ? "1 mail" : `${count} mails`,
    refusal: new Refusal("conflict", `${why}. To fire a mail, move it out of the folder and back in`),
  };
}

async function fingerprintIn(mailbox: Mailbox, mail: Listed): Promise<string | undefined> {
  try {
    return fingerprintOf(mail, await mailbox.beginningOf(mail));
  } catch (error) {
    if (error instanceof Expunged || error instanceof Withheld) return undefined;
    throw error;
  }
}
