import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { ImapFlow } from "imapflow";
import { onTestFinished } from "vitest";

/** A new user of the mail server, who is logged in. */
export async function newAccount(serverUrl: string) {
  const url = Object.assign(new URL(serverUrl), { username: randomUUID() });
  const auth = { user: url.username, pass: url.password };
  const client = new ImapFlow({ host: url.hostname, port: Number(url.port), auth, doSTARTTLS: false, logger: false });
  await client.connect();
  onTestFinished(() => client.close());
  return {
    client,
    url: url.href,
    add: (bytes, { folder = "INBOX", flags = [], at = undefined } = {}) => client.append(folder, bytes, flags, at),
  };
}

/** Stands between a client and the mail server. It can change what the server says, and fall silent. */
export async function relayTo(serverUrl: string, change = (text: string) => text) {
  const url = new URL(serverUrl);
  const [port, sockets] = [Number(url.port), []];
  const relay = { url: "", sent: "", isSilent: false, cut: () => sockets.splice(0).map((each) => each.destroy()) };
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    sockets.push(
      near.on("error", () => {}),
      far.on("error", () => {}),
    );
    near.on("data", (bytes) => (relay.sent += bytes)).pipe(far);
    far.on("data", (bytes) => relay.isSilent || near.write(change(bytes.toString("latin1")), "latin1"));
    far.on("end", () => near.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void (server.close() && relay.cut()));
  return Object.assign(relay, { url: Object.assign(url, { port: server.address().port }).href });
}
