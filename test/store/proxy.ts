import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Stands between a client and a test database that it reaches without TLS, and breaks their connections on request. */
export async function startProxy(databaseUrl) {
  const target = new URL(databaseUrl);
  const withoutTls = target.protocol.startsWith("postgres") ? "sslmode=disable" : "ssl-mode=DISABLED";
  const sockets = new Set();
  const silenced = new WeakSet();
  let trap: { texts: string[]; when: string; onCut?: () => void } | undefined;

  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.isDown) return client.resetAndDestroy();
    const database = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    let sprung: typeof trap;
    function cut() {
      proxy.cuts++;
      sprung.onCut?.();
      client.destroy();
    }
    for (const socket of [client, database]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    }
    const isSilent = () => proxy.isSilent || silenced.has(client);
    database.on("close", () => isSilent() || client.end());
    client.on("close", () => isSilent() || sprung?.when === "late" || database.destroy());
    database.on("data", (data) => {
      if (isSilent()) return;
      if (!sprung) client.write(data);
      else if (sprung.when === "after") cut();
    });
    client.on("data", (data) => {
      if (isSilent()) return;
      proxy.sent.push(data.toString("latin1"));
      if (trap && data.includes(trap.texts[0])) trap.texts.shift();
      if (trap?.texts.length === 0) [sprung, trap] = [trap, undefined];
      if (!sprung || sprung.when === "after") return database.write(data);
      proxy.deliverLate = () => database.end(data);
      cut();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const proxy = {
    url: Object.assign(new URL(databaseUrl), { port: server.address().port, search: withoutTls }).href,
    /** All that clients have sent. */
    sent: [],
    cuts: 0,
    isDown: false,
    isSilent: false,
    deliverLate: undefined,

    /**
     * Cuts the connection that next sends this text: `before` the database has it, `after` the database has answered, or
     * `late`, where only the client is cut off and the database gets the text at `deliverLate()`. Of a list of texts,
     * the others must pass first.
     */
    cutAt(text, when, { onCut = undefined } = {}) {
      trap = { texts: [text].flat(), when, onCut };
    },

    /** Nothing passes any more on the connections that are open, not even their end, nor on new ones until `isSilent` is cleared. */
    fallSilent() {
      proxy.isSilent = true;
      for (const socket of sockets) silenced.add(socket);
    },

    /** Breaks every connection, and refuses new ones until `isDown` is cleared. */
    goDown() {
      proxy.isDown = true;
      for (const socket of sockets) socket.destroy();
    },
  };
  onTestFinished(() => {
    proxy.goDown();
    server.close();
  });
  return proxy;
}
