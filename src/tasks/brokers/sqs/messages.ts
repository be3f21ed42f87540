// Between Baton's messages and those of SQS, whose headers are called attributes.
import { isUtf8 } from "node:buffer";
import type { Message, SendMessageRequest } from "@aws-sdk/client-sqs";
import { type Incoming, KEY_HEADER, MessageRefused, type Outgoing } from "../broker.ts";
import { ID_HEADER, identified } from "../message-id.ts";

const MAX_ATTRIBUTES = 10;
const ATTRIBUTE_NAME = /^(?!aws\.|amazon\.)(?=.{1,256}$)[\w-]+(\.[\w-]+)*$/i;
const GROUP = /^[!-~]{1,128}$/;
/** A FIFO queue takes no message without a group. */
const USUAL_GROUP = "default";

export function sendRequest(
  { id, key, headers, body }: Outgoing,
  isFifo: boolean,
): Omit<SendMessageRequest, "QueueUrl"> {
  if (body.length === 0 || !isUtf8(body)) throw new MessageRefused("SQS takes only a body that is text, and not empty");
  if (isFifo && key && !GROUP.test(key))
    throw new MessageRefused("On a FIFO queue, a key has at most 128 ASCII letters, digits and punctuation marks");
  // Also on a FIFO queue, which remembers an id for only five minutes.
  const attributes = Object.entries({ ...headers, [ID_HEADER]: id, ...(key && !isFifo && { [KEY_HEADER]: key }) });
  if (attributes.length > MAX_ATTRIBUTES)
    throw new MessageRefused(
      `SQS takes ${MAX_ATTRIBUTES} attributes, and this message has ${attributes.length}: ${attributes.map(([name]) => name).join(", ")}`,
    );
  for (const [name, value] of attributes) {
    if (!ATTRIBUTE_NAME.test(name)) throw new MessageRefused(`SQS takes no header with the name "${name}"`);
    if (value === "") throw new MessageRefused(`SQS takes no empty header, and "${name}" is empty`);
  }
  return {
    MessageBody: body.toString(),
    MessageAttributes: Object.fromEntries(
      attributes.map(([name, value]) => [name, { DataType: "String", StringValue: value }]),
    ),
    ...(isFifo && { MessageGroupId: key || USUAL_GROUP, MessageDeduplicationId: id }),
  };
}

export function incomingOf({ MessageId, Body = "", Attributes, MessageAttributes = {} }: Message): Incoming {
  const all = Object.entries(MessageAttributes).map(([name, { StringValue, BinaryValue = [] }]): [string, string] => {
    const bytes = Buffer.from(BinaryValue);
    return [name, StringValue ?? bytes.toString(isUtf8(bytes) ? "utf8" : "base64")];
  });
  const { [KEY_HEADER]: key, ...headers } = Object.fromEntries(all);
  return identified({ key: Attributes?.MessageGroupId ?? key, headers, body: Buffer.from(Body) }, MessageId as string);
}
