import { execFile, execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const SCRIPT = fileURLToPath(new URL("../.ci/database", import.meta.url));
const DOWN_MS = 1000;

/** A database server that is started again after each crash. */
export class Database {
  #name;
  #env = { ...process.env, PORT_BASE: execFileSync(SCRIPT, ["ports"], { encoding: "utf8" }).trim() };

  constructor(name) {
    this.#name = name;
  }

  /** Gives its URL. */
  start() {
    return this.control("start");
  }

  /** Resolves once it serves again. */
  async crash() {
    await this.control("kill");
    await sleep(DOWN_MS);
    await this.start();
  }

  /** Makes it ready for the next crash. */
  async mend() {}

  remove() {
    execFileSync(SCRIPT, ["remove", this.#name], { env: this.#env });
  }

  async control(action, ...more) {
    return (await promisify(execFile)(SCRIPT, [action, this.#name, ...more], { env: this.#env })).stdout.trim();
  }
}

/** A PostgreSQL primary that is lost for good at each crash, and the synchronous standby that then takes over. */
export class FailoverPair {
  #primary = { server: new Database("postgres"), url: "" };
  #standby = { server: undefined, url: "" };

  async start() {
    this.#primary.url = await this.#primary.server.start();
    // Its ports are chosen once the primary's are in use.
    this.#standby.server = new Database("postgres");
    await this.mend();
    // The standby comes first, so that servers have to pass it over.
    const { host } = new URL(this.#primary.url);
    return this.#primary.url.replace(host, `${new URL(this.#standby.url).host},${host}`);
  }

  async crash() {
    await this.#primary.server.control("remove");
    await sleep(DOWN_MS);
    await this.#standby.server.control("promote");
    [this.#primary, this.#standby] = [this.#standby, this.#primary];
  }

  async mend() {
    this.#standby.url = await this.#standby.server.control("follow", this.#primary.url);
  }

  remove() {
    for (const { server } of [this.#primary, this.#standby]) server?.remove();
  }
}
