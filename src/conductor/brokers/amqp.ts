import type { Channel } from "amqplib";
import { unlessAborted } from "../../tasks/abortable.ts";
import { type Connection, NOT_FOUND, openConnection } from "../../tasks/brokers/amqp/connection.ts";
import type { Guard } from "../../tasks/guard.ts";
import type { Place, Provider } from "./provider.ts";

type Call = (channel: Channel) => Promise<unknown>;
type Parameters = ReadonlyMap<string, string>;

export const amqpQueue: Provider = (written, { url }) => {
  const [queue, parameters] = readName(written);
  const declare = connected(url, (connection) => declareQueue(connection, queue, parameters, priorityOf(parameters)));
  return placeAt(url, { topic: queue, queue }, declare, declare);
};

export const amqpExchange: Provider = (written, { url }) => {
  const [exchange, parameters] = readName(written);
  if (exchange.includes("/")) throw new Error("Baton cannot use an exchange whose name has a slash");
  const [routingKey, queue] = [
    parameters.get("routingkey") ?? "",
    parameters.get("bindqueuename") ?? `bound_to_${exchange}`,
  ];
  const options = { durable: isDurable(parameters), autoDelete: isOn(parameters.get("autodelete")) };
  const declare = (connection: Connection): Promise<void> =>
    unlessThere(
      connection,
      (channel) => channel.checkExchange(exchange),
      (channel) => channel.assertExchange(exchange, parameters.get("exchangetype") ?? "topic", options),
    );
  async function bind(connection: Connection): Promise<void> {
    await declare(connection);
    await declareQueue(connection, queue, parameters);
    await connection.attempt((channel) => channel.bindQueue(queue, exchange, routingKey));
  }
  const topic = `/exchanges/${exchange}/${routingKey}`;
  return placeAt(url, { topic, queue }, connected(url, declare), connected(url, bind));
};

type Setup = NonNullable<Place["declare"]>;

function placeAt(url: string, { topic, queue }: { topic: string; queue: string }, declare: Setup, bind: Setup): Place {
  return {
    url,
    address: (id) => ({
      topic,
      headers: { "content-type": "application/json", "content-encoding": "UTF-8", "correlation-id": id },
    }),
    declare,
    subscribe: (_, guard, signal) => bind(guard, signal).then(() => ({ url, topic: queue, group: "conductor" })),
  };
}

/** As on Conductor, parameters are not percent-encoded, and their names may be in any letter case. */
function readName(written: string): [name: string, Parameters] {
  const [name = "", query = ""] = written.replace(/^amqp_(queue|exchange):/i, "").split(/\?(.*)/s);
  const pairs = query.split("&").map((pair) => pair.split("=").map((part) => part.trim()));
  const given = pairs.filter((pair) => pair.length === 2 && pair[1]);
  return [name, new Map(given.map(([key = "", value = ""]) => [key.toLowerCase(), value]))];
}

function isOn(text: string | undefined): boolean {
  return text?.toLowerCase() === "true";
}

function isDurable(parameters: Parameters): boolean {
  return isOn(parameters.get("durable") ?? "true");
}

function priorityOf(parameters: Parameters): object {
  return parameters.has("maxpriority") ? { "x-max-priority": Number(parameters.get("maxpriority")) } : {};
}

/** It is never exclusive or deleted with its reader, since another server must be able to take over. */
function declareQueue(connection: Connection, queue: string, parameters: Parameters, more = {}): Promise<void> {
  const options = { durable: isDurable(parameters), arguments: { "x-queue-type": "classic", ...more } };
  return unlessThere(
    connection,
    (channel) => channel.checkQueue(queue),
    (channel) => channel.assertQueue(queue, options),
  );
}

/** To declare what exists would be refused if it has other arguments, as a quorum queue has. */
async function unlessThere(connection: Connection, check: Call, make: Call): Promise<void> {
  if (await connection.attempt(check, NOT_FOUND)) await connection.attempt(make);
}

function connected(url: string, work: (connection: Connection) => Promise<void>): Setup {
  return async (guard: Guard | undefined, signal) => {
    const connection = await openConnection(url, guard, signal);
    await unlessAborted(work(connection), signal).finally(() => connection.close());
  };
}
