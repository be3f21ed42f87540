/** The default exchange, whose name is empty, routes to the queue that the routing key names. */
export interface Route {
  exchange: string;
  routingKey: string;
}

/** As in RabbitMQ's own addresses. */
const EXCHANGE = /^\/exchanges?\/([^/]+)(?:\/(.*))?$/s;
const MAX_NAME_BYTES = 255;

export function readTopic(topic: string | undefined): Route {
  if (!topic) throw new Error('AMQP needs a "topic": the name of a queue, or /exchanges/NAME/ROUTING_KEY');
  const [, exchange = "", routingKey = exchange ? "" : topic] = EXCHANGE.exec(topic) ?? [];
  return { exchange: demandName(exchange), routingKey: demandName(routingKey) };
}

export function demandName(name: string): string {
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  throw new Error(`The name of a queue or exchange, or a routing key, may have at most ${MAX_NAME_BYTES} bytes`);
}
