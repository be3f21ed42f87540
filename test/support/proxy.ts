import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { onTestFinished } from "vitest";

/**
 * An HTTP proxy on loopback that looks up no name and never leaves this host. It answers plain requests itself, and
 * leads every tunnel to `tunnelPort` on loopback, or refuses it.
 */
export async function openProxy({ tunnelPort = 0, answer = (response, _request) => response.end("proxied") } = {}) {
  const seen: string[] = [];
  const logins: (string | undefined)[] = [];
  const note = ({ method, url, headers }): void => {
    seen.push(`${method} ${url}`);
    logins.push(headers["proxy-authorization"]);
  };
  const sockets = [];
  const server = createServer((request, response) => {
    note(request);
    answer(response, request);
  }).on("connect", (request, socket) => {
    note(request);
    sockets.push(socket.on("error", () => {}));
    if (!tunnelPort) return void socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const onward = connect(tunnelPort, "127.0.0.1").on("error", () => socket.destroy());
    sockets.push(onward);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close().closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen, logins };
}
