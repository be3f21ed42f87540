import type { Message } from "../../engine/events.ts";
import { familyOf, lineageBelow } from "../../engine/lineage.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { Caller, RunHead } from "../../engine/run.ts";
import { channelOf, PUBLICATIONS } from "../../store/families.ts";
import type { StoredMessage } from "../../store/run-records.ts";
import { digestOf } from "../digest.ts";

/** Where the forced cancels that are under way in a family are stored. No run has this id. */
export function cascadeAddress(family: string): string {
  return `${family}-cascade`;
}

export function cascadeBelow(run: string, family: string): Message {
  return { to: cascadeAddress(family), body: { type: "cascade", below: [run] } };
}

export function reasonBelow(run: string): string {
  return `The run ${run}, which led to this one, was canceled by force`;
}

/** The caller that needs no answer from a run which a cascade ends: it is canceled too, and waits only to keep a lock. */
export function leftInCascade({ parent, terms }: Partial<Pick<RunHead, "parent" | "terms">>): Caller | undefined {
  return terms && !terms.isUnderLock ? parent : undefined;
}

/** An alert, and whatever tells of an end by force, begins a new family, which neither that cancel nor a full family stops. */
export function placeInFamily(
  { to, body }: Message,
  sender: RunHead,
  isForced: boolean,
): Pick<StoredMessage, "channel" | "lineage"> {
  if (body.type === "publication") return { channel: `${PUBLICATIONS} ${digestOf([sender.namespace, to])}` };
  const family = familyOf(sender);
  if (body.type === "cascade") return { channel: channelOf(family, "cascades") };
  if (body.type !== "call" && body.type !== "notice")
    return { channel: channelOf(family, body.type === "cancel" ? "cancels" : "events") };
  if (body.type === "call" && body.isAlert) return { channel: channelOf(to, "events") };
  if (isForced) return { channel: channelOf(family, "events") };
  return { channel: channelOf(family, "starts"), lineage: lineageBelow(sender) };
}

/**
 * Whether a run exists for a message's sender. Across namespaces, only a call ties two runs together: the caller can cancel
 * the run that it waits for, hears of its end, and can have it undone.
 */
export function reaches({ id, namespace = DEFAULT_NAMESPACE, body }: StoredMessage, recipient: RunHead): boolean {
  if (namespace === recipient.namespace || body.type === "childEnded") return true;
  const isAllowed =
    body.type === "cancel" || body.type === "timeTakenBack" || (body.type === "control" && body.command.op === "undo");
  // A message's id begins with its sender's.
  return isAllowed && (recipient.awaitedBy ?? []).some(({ run }) => id.startsWith(`${run} `));
}
