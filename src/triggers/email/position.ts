// A mail is new if its UID is above the position's. Only where the folder's numbers are not known, at first and after
// the server has given out new ones, do the time of arrival and the content decide.
import { createHash } from "node:crypto";
import { Expunged, type Listed, type Mailbox, type Numbering, Withheld } from "./mailbox.ts";

const MAILS_REMEMBERED = 50;

/** What tells old mails from new ones without their numbers. */
type Past = {
  /** What arrived before this is old. */
  since: number;
  /** The fingerprints of the last mails, which may have arrived in that very second. */
  recent: string[];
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
  return { since: Math.floor(sinceMs / 1000) * 1000, recent: [] };
}

export async function startOver(mailbox: Mailbox, account: string, validity: string, past: Past): Promise<Position> {
  const { since, recent } = past;
  const lastUid = (await mailbox.uidsAfter(0)).at(-1) ?? 0;
  return { account, validity, uid: 0, since, recent, found: { since, recent, lastUid } };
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
  { since, recent, lastUid }: Required<Position>["found"],
): Promise<{ fresh: Listed[]; last?: string }> {
  const [unknown, missing] = [[] as Listed[], [...recent]];
  let [lastKnown, lastOld]: (Listed | undefined)[] = [];
  for await (const mail of mailbox.list((await mailbox.uidsAfter(0)).filter((uid) => uid <= lastUid))) {
    const mayBeKnown = mail.arrivedAt >= since && missing.some((known) => known.startsWith(`${mail.size} `));
    const at = mayBeKnown ? missing.indexOf((await fingerprintIn(mailbox, mail)) ?? "") : -1;
    if (mail.arrivedAt < since) lastOld = mail;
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
  return { fresh, last: lastOld && recent.length === 0 ? await fingerprintIn(mailbox, lastOld) : undefined };
}

async function fingerprintIn(mailbox: Mailbox, mail: Listed): Promise<string | undefined> {
  try {
    return fingerprintOf(mail, await mailbox.beginningOf(mail));
  } catch (error) {
    if (error instanceof Expunged || error instanceof Withheld) return undefined;
    throw error;
  }
}
