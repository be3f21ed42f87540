import { describe } from "vitest";

/** `.ci/broker start NAME` prints each. */
export const BROKER_URLS = {
  Kafka: process.env.TEST_KAFKA_URL,
  NATS: process.env.TEST_NATS_URL,
  RabbitMQ: process.env.TEST_RABBITMQ_URL,
  SQS: process.env.TEST_SQS_URL,
  IMAP: process.env.TEST_IMAP_URL,
};

/** A suite for each server, which is given its name and URL. One without a URL is skipped, except in CI. */
export function describeBrokers(names, suite) {
  for (const name of names)
    describe.skipIf(!BROKER_URLS[name] && !process.env.CI)(name, () => suite(name, BROKER_URLS[name]));
}
