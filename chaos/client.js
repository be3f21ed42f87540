import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "../bench/connection.js";
import { SERVERS } from "./cluster.js";

const PAUSE_MS = 50;
const PATIENCE_MS = 180_000;

/** Sends each request to the next server, as a load balancer would, and repeats it until one acknowledges it. */
export class Client {
  #cluster;
  #failures;
  #turn;
  #root;
  #connections = new Map();

  /** Each try that fails is added to `failures`. */
  constructor(cluster, failures, firstTurn, root = "/api") {
    this.#root = root;
    this.#cluster = cluster;
    this.#failures = failures;
    this.#turn = firstTurn;
  }

  async request(method, path, json) {
    for (const untilMs = Date.now() + PATIENCE_MS; Date.now() < untilMs; ) {
      const server = this.#cluster.servers[this.#turn++ % SERVERS];
      if (!server) {
        await sleep(1);
        continue;
      }
      if (!this.#connections.has(server)) this.#connections.set(server, new Connection(server.url, server.key));
      const sentMs = Date.now();
      try {
        return await this.#connections.get(server).request(method, this.#root + path, json);
      } catch ({ message }) {
        const status = Number(/ gave (\d+): /.exec(message)?.[1] ?? 0);
        if (status >= 400 && status < 500) return this.#refused(status, message);
        this.#failures.push({ status, message, sentMs, failedMs: Date.now(), wasKilled: server.child.killed });
        await sleep(PAUSE_MS);
      }
    }
    throw new Error(`No server answered ${method} ${path}. The last said: ${this.#failures.at(-1)?.message}`);
  }

  /** Gives undefined for an empty reply or a 404. */
  async json(method, path, json) {
    const text = await this.request(method, path, json);
    return text ? JSON.parse(text) : undefined;
  }

  close() {
    for (const connection of this.#connections.values()) connection.close();
  }

  /** What is missing is for the audit to name. */
  #refused(status, message) {
    if (status !== 404) throw new Error(message);
  }
}
