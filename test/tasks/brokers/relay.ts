import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** As Kafka writes a broker's address. */
function advertised(port: number): string {
  return `127.0.0.1\0\0${String.fromCharCode(port >> 8, port & 0xff)}`;
}

/**
 * Stands between a client and a test server, so that a test can cut it off or silence it. It gives its own port in place
 * of the one that Kafka advertises. `rewrite` may change more of what the server sends.
 */
export async function relayTo(url: string, rewrite = (text: string) => text) {
  const target = Number(new URL(url).port);
  const clients = new Set<Socket>();
  let isSilent = false;
  const server = createServer({ noDelay: true }, (client) => {
    const onward = connect({ port: target, host: "127.0.0.1", noDelay: true });
    clients.add(client);
    client.on("data", (chunk) => isSilent || onward.write(chunk));
    onward.on("data", (chunk) => {
      const text = chunk.toString("latin1").replaceAll(advertised(target), advertised(port));
      if (!isSilent) client.write(rewrite(text), "latin1");
    });
    client.on("error", () => {}).on("close", () => clients.delete(client) && onward.destroy());
    onward.on("error", () => {}).on("close", () => isSilent || client.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const cut = (): void => {
    server.close();
    for (const client of clients) client.destroy();
  };
  onTestFinished(cut);
  return { url: url.replace(`:${target}`, `:${port}`), clients, cut, silence: () => (isSilent = true) };
}
