import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BATON, ENV, temporaryFolder } from "../bench/baton.js";
import { connectTo } from "../dist/store/connect.js";

export const SERVERS = 3;
const DATABASE = fileURLToPath(new URL("../.ci/database", import.meta.url));
const DOWN_MS = 1000;

/** A database of its own, and the servers on it. */
export class Cluster {
  /** Those that are up, each as `{ url, key, child }`, by number. */
  servers = [];
  /** When the database was away, each as `{ fromMs, toMs }`. */
  outages = [];
  /** What servers have logged or done that an outage does not explain. */
  problems = [];
  #database;
  #env = { ...process.env, PORT_BASE: execFileSync(DATABASE, ["ports"], { encoding: "utf8" }).trim() };
  #folders = Array.from({ length: SERVERS }, temporaryFolder);
  #children = new Set();
  #url;

  constructor(database) {
    this.#database = database;
    process.prependOnceListener("exit", this.stop);
  }

  async start() {
    const url = await this.#control("start");
    const database = await connectTo(url);
    await database.read((connection) => connection.execute("CREATE DATABASE chaos")).finally(() => database.close());
    this.#url = new URL("/chaos", url).href;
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
    await this.#control("kill");
    await sleep(DOWN_MS);
    await this.#control("start");
    outage.toMs = Date.now();
  }

  stop = () => {
    process.off("exit", this.stop);
    for (const child of this.#children) child.kill("SIGKILL");
    execFileSync(DATABASE, ["remove", this.#database], { env: this.#env });
  };

  async #control(action) {
    return (await promisify(execFile)(DATABASE, [action, this.#database], { env: this.#env })).stdout.trim();
  }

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
