import { createHash } from "node:crypto";
import {
  AckPolicy,
  type ConsumerInfo,
  DeliverPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
} from "@nats-io/jetstream";
import { millis, nanos } from "@nats-io/transport-node";

/** What a dead reader had not acknowledged comes again after this long. A live one says that it is still at work. */
export const ACK_WAIT_MS = 5000;

export const SETTINGS = { ack_wait: nanos(ACK_WAIT_MS), max_deliver: -1 };

/** Finds or makes the durable consumer in which NATS remembers what a group has acknowledged of a subject. */
export async function durableFor(manager: JetStreamManager, subject: string, group: string): Promise<ConsumerInfo> {
  const stream = await streamOf(manager, subject);
  const find = (name: string): Promise<ConsumerInfo | undefined> => findConsumer(manager, stream, name);
  // It has the group's name, unless NATS does not allow that, or the group has one for another subject.
  const hash = createHash("sha256").update(`${subject} ${group}`).digest();
  const longName = `${group.replace(/[^\w-]/g, "_").slice(0, 100)}-${hash.toString("hex", 0, 6)}`;
  let name = /^[\w-]{1,100}$/.test(group) && !(await find(longName)) ? group : longName;
  let found = await find(name);
  if (found && name === group && !(await reads(manager, found, subject))) [name, found] = [longName, undefined];
  if (found) return checked(found);
  return manager.consumers.add(stream, {
    ...SETTINGS,
    durable_name: name,
    filter_subject: subject,
    ack_policy: AckPolicy.Explicit,
    deliver_policy: DeliverPolicy.All,
    // NATS 2.9 takes a second creation for an update, unless this differs. So two subjects cannot get one name at once.
    max_waiting: 512 + hash.readUInt16BE(),
  });
}

export function findConsumer(
  manager: JetStreamManager,
  stream: string,
  name: string,
): Promise<ConsumerInfo | undefined> {
  return manager.consumers.info(stream, name).catch((error) => {
    if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.ConsumerNotFound) return undefined;
    throw error;
  });
}

async function streamOf(manager: JetStreamManager, subject: string): Promise<string> {
  const [stream, ...others] = await manager.streams.names(subject).next();
  if (!stream) throw new Error(`No stream of NATS has the subject ${subject}`);
  if (others.length === 0) return stream;
  throw new Error(
    `The subject ${subject} is in several streams (${stream}, ${others.join(", ")}). Give each its own trigger`,
  );
}

/** One with no filter reads all of its stream's subjects. */
async function reads(
  manager: JetStreamManager,
  { stream_name, config }: ConsumerInfo,
  subject: string,
): Promise<boolean> {
  const filters = config.filter_subject ? [config.filter_subject] : config.filter_subjects;
  return String(filters ?? (await manager.streams.info(stream_name)).config.subjects) === subject;
}

/** Someone else may have made it, so it is never changed. */
function checked(found: ConsumerInfo): ConsumerInfo {
  const { deliver_subject, ack_policy, headers_only, max_deliver = -1 } = found.config;
  const refuse = (need: string): never => {
    throw new Error(`NATS's consumer ${found.name} must ${need}. Change it, or choose another group`);
  };
  if (deliver_subject || ack_policy === AckPolicy.None) refuse("be a pull consumer that takes acknowledgements");
  if (headers_only) refuse("deliver more than headers");
  if (max_deliver > 0) refuse("have a max_deliver of -1, so that no crash loses a message");
  return found;
}

export function ackWaitMsOf({ config }: ConsumerInfo): number {
  return millis(config.ack_wait ?? SETTINGS.ack_wait);
}
