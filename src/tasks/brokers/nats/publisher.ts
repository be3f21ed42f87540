import { JetStreamApiError, type JetStreamClient, jetstream, type PubAck } from "@nats-io/jetstream";
import { errors, headers, type MsgHdrs, type NatsConnection } from "@nats-io/transport-node";
import { unlessAborted } from "../../abortable.ts";
import { KEY_HEADER, MessageRefused, NotSent, type Outgoing, type Publisher } from "../broker.ts";
import { ID_HEADER } from "../message-id.ts";
import { ANSWER_MS, checkSubject, explained, hasWildcard, MSG_ID_HEADER } from "./connection.ts";

export class NatsPublisher implements Publisher {
  private readonly client: JetStreamClient;

  constructor(private readonly connection: NatsConnection) {
    this.client = jetstream(connection, { timeout: ANSWER_MS });
  }

  async publish(message: Outgoing, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.connection.isClosed()) throw new NotSent("The connection to NATS was lost");
    const [subject, headers] = addressed(message);
    const sent = this.client.publish(subject, message.body, { headers }).catch((error) => {
      const refusal = this.refusalIn(error, subject);
      throw refusal ? new MessageRefused(refusal) : explained(error, this.connection);
    });
    const answer = await unlessAborted(sent, signal);
    if (answer.duplicate && MSG_ID_HEADER in message.headers)
      await unlessAborted(this.checkRepeat(answer, subject), signal);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  /** A flow that passes a message's id on to another subject of its stream would lose what it publishes. */
  private async checkRepeat({ stream, seq }: PubAck, subject: string): Promise<void> {
    const lookUp = async () => (await this.client.jetstreamManager(false)).streams.getMessage(stream, { seq });
    const first = await lookUp().catch(() => null);
    if (first && first.subject !== subject)
      throw new MessageRefused(`NATS dropped the message, since one on ${first.subject} had the same ${MSG_ID_HEADER}`);
  }

  private refusalIn(error: Error, subject: string): string | undefined {
    const { cause } = error;
    if (cause instanceof errors.RequestError && cause.isNoResponders())
      return `No stream of NATS has the subject ${subject}`;
    if (error instanceof errors.InvalidArgumentError)
      return `The message is larger than the ${this.connection.info?.max_payload} bytes that NATS takes`;
    const isRefusal = error instanceof JetStreamApiError || cause instanceof errors.PermissionViolationError;
    return isRefusal ? `NATS refused: ${error.message}` : undefined;
  }
}

function addressed({ topic, key, id, headers: given }: Outgoing): [subject: string, headers: MsgHdrs] {
  try {
    const subject = checkSubject(topic);
    if (hasWildcard(subject)) throw new Error("A message cannot be published to a subject with a wildcard");
    const all = headers();
    const own = { [ID_HEADER]: id, ...(key === undefined ? {} : { [KEY_HEADER]: key }) };
    for (const [name, value] of Object.entries({ [MSG_ID_HEADER]: id, ...given, ...own })) {
      if (!/^[!-9;-~]+$/.test(name))
        throw new Error("The name of a header for NATS must be ASCII, with no space or colon");
      if (/[\r\n]/.test(value)) throw new Error("A key or header for NATS cannot have a line break");
      all.set(name, value);
    }
    return [subject, all];
  } catch (error) {
    throw new MessageRefused((error as Error).message);
  }
}
