import { QueueDoesNotExist } from "@aws-sdk/client-sqs";
import { withinTime } from "../../tasks/abortable.ts";
import { clientFor, describeError } from "../../tasks/brokers/sqs/client.ts";
import { readQueueUrl } from "../../tasks/brokers/sqs/queue-url.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { Provider } from "./provider.ts";

const ANSWER_MS = 10_000;

/** The secret's URL ends with the account, and the event names the queue. */
export const sqs: Provider = (QueueName, settings) => {
  // A sink may come from a run's data, and must not change the rest of the URL.
  if (!/^[\w-]{1,80}(\.fifo)?$/.test(QueueName))
    throw new Error("The name of an SQS queue has only letters, digits, - and _");
  const url = settings.url.replace(/\/*(?=\?|$)/, `/${QueueName}`);
  async function declare(guard: Guard | undefined, signal: AbortSignal): Promise<void> {
    const queue = readQueueUrl(url);
    const client = clientFor(queue, guard, 1);
    try {
      await withinTime(ANSWER_MS, [signal], async (abortSignal) => {
        const asked = client.getQueueAttributes(
          { QueueUrl: queue.url.href, AttributeNames: ["QueueArn"] },
          { abortSignal },
        );
        if (!((await asked.catch((error: unknown) => error)) instanceof QueueDoesNotExist)) return;
        await client.createQueue(
          { QueueName, ...(queue.isFifo && { Attributes: { FifoQueue: "true" } }) },
          { abortSignal },
        );
      });
    } catch (error) {
      throw new Error(describeError(error));
    } finally {
      client.destroy();
    }
  }
  return {
    url,
    address: () => ({ headers: {} }),
    declare,
    subscribe: ({ name }, guard, signal) => declare(guard, signal).then(() => ({ url, group: name })),
  };
};
