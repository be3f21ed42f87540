import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BATON, ENV, temporaryFolder } from "../bench/baton.js";
import { connectTo } from "../dist/store/connect.js";
import { Database, FailoverPair } from "./database.js";

export const SERVERS = 3;

/** A database of its own, and the servers on it. */
export class Cluster {
  /** Those that are up, each as `{ url, key, child }`, by number. */
  servers = [];
  /** When the database was away, each as `{ fromMs, toMs }`. */
  outages = [];
  /** What servers have logged or done that an outage does not explain. */
  problems = [];
  #database;
  #folders = Array.from({ length: SERVERS }, temporaryFolder);
  #children = new Set();
  #url;

  constructor(database) {
    this.#database = database === "failover" ? new FailoverPair() : new Database(database);
    process.prependOnceListener("exit", this.stop);
  }

  async start() {
    const url = await this.#database.start();
    const database = await connectTo(url);
    await database.read((connection) => connection.execute("CREATE DATABASE chaos")).finally(() => database.close());
    this.#url = url.replace(/\w+$/, "chaos");
    await Promise.all(this.#folders.map((_, number) => this.#startServer(number)));
  }

  async crashServer(number) {
    const { child } = this.servers[number];
    this.servers[number] = undefined;
    child.kill("SIGKILL");
    await once(child, "exit");
    await this.#startServer(number);
  }

  async crashDatabase() {
    const outage = { fromMs: Date.now(), toMs: Number.POSITIVE_INFINITY };
    this.outages.push(outage);
    await this.#database.crash();
    outage.toMs = Date.now();
    await this.#database.mend();
  }

  stop = () => {
    process.off("exit", this.stop);
    for (const child of this.#children) child.kill("SIGKILL");
    this.#database.remove();
  };

  async #startServer(number) {
    const args = [BATON, "serve", "--port", "0", "--data", this.#folders[number], "--db", this.#url];
    const child = spawn(process.execPath, args, { env: ENV, stdio: ["ignore", "pipe", "pipe"] });
    this.#children.add(child);
    child.on("exit", (code) => {
      if (child.killed) return;
      this.servers[number] = undefined;
      this.problems.push(`Server ${number} ended by itself, with ${code}`);
    });
    createInterface(child.stderr).on("line", (line) => {
      if (!/^\{"level":[34]0|The database is unavailable/.test(line)) this.problems.push(`Server ${number}: ${line}`);
    });
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\/\/\S+/.exec(line)?.[0];
      if (!url) continue;
      const key = readFileSync(join(this.#folders[number], "admin.key"), "utf8").trim();
      this.servers[number] = { url, key, child };
      return;
    }
    throw new Error(`Server ${number} did not start:\n${this.problems.join("\n")}`);
  }
}
