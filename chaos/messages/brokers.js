import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const [SCRIPT, DATABASE] = ["broker", "database"].map((name) =>
  fileURLToPath(new URL(`../../.ci/${name}`, import.meta.url)),
);
const DOWN_MS = 1000;
const TOPIC = "orders";

/** A broker of its own, which is started again after each crash. `prepare` makes a place that keeps each key's order. */
class Broker {
  fault = "times the broker was killed";
  /** Whether it gives a lasting id to a message whose publisher gave none. */
  givesIds = true;
  maxBacklog = 1000;
  #name;
  #env = { ...process.env, PORT_BASE: execFileSync(DATABASE, ["ports"], { encoding: "utf8" }).trim() };

  constructor(name) {
    this.#name = name;
    process.prependOnceListener("exit", this.stop);
  }

  /** Gives the `url` and `topic`. */
  async start() {
    return this.prepare(new URL(await this.#control("start")));
  }

  async crash() {
    await this.#control("kill");
    await sleep(DOWN_MS);
    await this.#control("start");
  }

  stop = () => {
    process.off("exit", this.stop);
    execFileSync(SCRIPT, ["remove", this.#name], { env: this.#env });
  };

  async #control(action) {
    return (await promisify(execFile)(SCRIPT, [action, this.#name], { env: this.#env })).stdout.trim();
  }
}

class Kafka extends Broker {
  async prepare({ href, host }) {
    const { Admin } = await import("@platformatic/kafka");
    const admin = new Admin({ clientId: "chaos", bootstrapBrokers: [host], timeout: 60_000 });
    await admin.createTopics({ topics: [TOPIC], partitions: 6, replicas: 1 }).finally(() => admin.close());
    return { url: href, topic: TOPIC };
  }
}

class Nats extends Broker {
  async prepare({ href, host }) {
    const connection = await (await import("@nats-io/transport-node")).connect({ servers: host });
    const manager = await (await import("@nats-io/jetstream")).jetstreamManager(connection);
    await manager.streams.add({ name: TOPIC, subjects: [TOPIC] }).finally(() => connection.close());
    return { url: href, topic: TOPIC };
  }
}

class RabbitMq extends Broker {
  givesIds = false;

  async prepare({ href }) {
    const connection = await (await import("amqplib")).connect(href);
    await (await connection.createChannel()).assertQueue(TOPIC, { durable: true }).finally(() => connection.close());
    return { url: href, topic: TOPIC };
  }
}

/** The imitation would forget its messages if it were killed, so it is reached through a relay, which is cut. */
class Sqs extends Broker {
  fault = "times the broker was cut off";
  givesIds = false;
  /** Each request to the imitation takes time for every message in the queue. */
  maxBacklog = 32;
  #sockets = new Set();
  #isCut = false;

  async prepare(url) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    const { SQS } = await import("@aws-sdk/client-sqs");
    const credentials = { accessKeyId: url.username, secretAccessKey: url.password };
    const client = new SQS({ endpoint: url.origin, region: "us-east-1", credentials });
    const { QueueUrl } = await client.createQueue({ QueueName: `${TOPIC}.fifo`, Attributes: { FifoQueue: "true" } });
    client.destroy();
    const relay = createServer((socket) => this.#relay(socket, Number(url.port))).unref();
    await once(relay.listen(0, "127.0.0.1"), "listening");
    return { url: Object.assign(new URL(new URL(QueueUrl).pathname, url), { port: relay.address().port }).href };
  }

  async crash() {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
    await sleep(3 * DOWN_MS);
    this.#isCut = false;
  }

  #relay(socket, port) {
    if (this.#isCut) return void socket.destroy();
    const onward = connect({ port, host: "127.0.0.1", noDelay: true });
    this.#sockets.add(socket.setNoDelay());
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket) && onward.destroy());
    onward.on("error", () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  }
}

export const BROKERS = { kafka: Kafka, nats: Nats, rabbitmq: RabbitMq, sqs: Sqs };
