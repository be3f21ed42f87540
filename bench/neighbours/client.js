import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 50;

/** What the cases ask of a server, on both APIs. Everything ends when `signal` fires. */
export class Client {
  constructor({ url, key }, signal) {
    Object.assign(this, { url, key, signal });
  }

  /** A body that is a Buffer is sent as it is. */
  async send(method, path, body) {
    const response = await fetch(this.url + path, {
      method,
      headers: { authorization: `Bearer ${this.key}`, "content-type": "application/json" },
      body: Buffer.isBuffer(body) ? body : JSON.stringify(body),
      signal: AbortSignal.any([this.signal]),
    });
    return { status: response.status, text: await response.text() };
  }

  /** Gives the text of a 2xx answer. A 503 asks for the request again, so it is repeated. */
  async request(method, path, body) {
    for (; ; await this.sleep(POLL_MS)) {
      const { status, text } = await this.send(method, path, body);
      if (status < 300) return text;
      if (status !== 503) throw new Error(`${method} ${path} gave ${status}: ${text.slice(0, 300)}`);
    }
  }

  get = async (path) => JSON.parse(await this.request("GET", path));
  post = async (path, body) => JSON.parse(await this.request("POST", path, body));
  sleep = (ms) => sleep(Math.max(ms, 0), undefined, { signal: this.signal });

  /** Gives the first truthy answer, or undefined if none comes in time. */
  async until(ask, withinMs = Number.POSITIVE_INFINITY) {
    for (const endMs = performance.now() + withinMs; performance.now() < endMs; await this.sleep(POLL_MS)) {
      const answer = await ask();
      if (answer) return answer;
    }
  }

  async count(flow, status) {
    return (await this.get(`/v1/runs/count?flow=${flow}${status ? `&status=${status}` : ""}`)).total;
  }

  /** Waits for every run of a flow, and gives the newest. It reads no attempts, since that is a load of its own. */
  async ended(flow) {
    await this.until(async () => (await this.count(flow, "running")) === 0);
    return (await this.get(`/v1/runs?flow=${flow}&limit=1`))[0];
  }

  async outputOf(flow) {
    const { status, error, output } = await this.ended(flow);
    if (status !== "succeeded") throw new Error(`A run of ${flow} ${status}: ${error?.slice(0, 300)}`);
    return output;
  }
}
