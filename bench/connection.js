import { connect } from "node:net";

const SILENCE_MS = 60_000;

/**
 * One keep-alive HTTP/1.1 connection, one request at a time. The load shares the machine with the server, and `fetch`
 * spends more on a request than a fast server does.
 */
export class Connection {
  #url;
  #headers;
  #localAddress;
  #socket;
  #received = "";
  #pending;

  constructor(url, key, localAddress) {
    this.#localAddress = localAddress;
    this.#url = new URL(url);
    const authorization = key ? `Authorization: Bearer ${key}\r\n` : "";
    this.#headers = `Host: ${this.#url.host}\r\n${authorization}Content-Type: application/json\r\n`;
  }

  /** Resolves with the body of a 2xx reply. Replies are read one character per byte, so keep payloads ASCII. */
  async request(method, path, json, namespace) {
    const headers = namespace ? `${this.#headers}Baton-Namespace: ${namespace}\r\n` : this.#headers;
    const body = json === undefined ? "" : JSON.stringify(json);
    this.#socket ??= this.#connect();
    this.#socket.write(
      `${method} ${path} HTTP/1.1\r\n${headers}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
    const reply = await new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
    });
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${reply.body}`);
    return reply.body;
  }

  close() {
    this.#socket?.removeAllListeners("close").destroy();
    this.#socket = undefined;
    this.#received = "";
  }

  #connect() {
    const { hostname, port, host } = this.#url;
    const address = { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 80) };
    return connect({ ...address, localAddress: this.#localAddress, noDelay: true })
      .setEncoding("latin1")
      .setTimeout(SILENCE_MS, () => this.#fail(new Error(`${host} did not answer`)))
      .on("data", (text) => this.#receive(text))
      .on("error", (error) => this.#fail(error))
      .on("close", () => this.#fail(new Error(`${host} closed the connection`)));
  }

  #fail(error) {
    this.close();
    this.#pending?.reject(error);
  }

  #receive(text) {
    this.#received += text;
    const headEnd = this.#received.indexOf("\r\n\r\n");
    if (headEnd < 0) return;
    const head = this.#received.slice(0, headEnd);
    const body = wholeBody(head, this.#received.slice(headEnd + 4));
    if (body === undefined) return;
    this.#received = "";
    // Tomcat does this after every hundred requests.
    if (/\nconnection: *close/i.test(head)) this.close();
    this.#pending.resolve({ status: Number(head.slice(9, 12)), body });
  }
}

/** Undefined while more is to come. */
function wholeBody(head, text) {
  if (!/\ntransfer-encoding: *chunked/i.test(head)) {
    return text.length < Number(/\ncontent-length: *(\d+)/i.exec(head)?.[1] ?? 0) ? undefined : text;
  }
  let body = "";
  for (let at = 0; ; ) {
    const start = text.indexOf("\n", at) + 1;
    const size = Number.parseInt(text.slice(at, start), 16);
    at = start + size + 2;
    if (start === 0 || at > text.length) return undefined;
    if (size === 0) return body;
    body += text.slice(start, start + size);
  }
}
