import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Client } from "undici";
import { type ProcessOptions, startProcess } from "../../support/cli.ts";
import { type Defer, tempFolder } from "../../support/folder.ts";

const IS_ROOT = process.getuid() === 0;
const UNSHARE = ["--net", ...(IS_ROOT ? [] : ["--map-root-user"]), "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];

export const hasPrivateNetworks = () => spawnSync("unshare", [...UNSHARE, "true"]).status === 0;

/** A network with nothing but loopback, of which the test reaches only `ports`. */
export async function privateNetwork(ports: number[], defer: Defer) {
  const cwd = tempFolder({}, defer);
  const relayArgs = [process.execPath, join(import.meta.dirname, "relay.js"), ...ports.map(String)];
  const relay = startProcess("unshare", [...UNSHARE, ...relayArgs], { cwd, defer });
  await relay.printed(/relaying/);
  const enter = ["--target", `${relay.child.pid}`, "--net", ...(IS_ROOT ? [] : ["--user", "--preserve-credentials"])];
  return {
    cwd,
    start: (command: string[], options: Partial<ProcessOptions> = {}) =>
      startProcess("nsenter", [...enter, ...command], { cwd, ...options }),

    /** Gives a `request` like that of the other test servers. */
    reach(port: number, headers: Record<string, string> = {}) {
      const client = new Client(`http://127.0.0.1:${port}`, { socketPath: join(cwd, `${port}.sock`) });
      defer(() => client.destroy());
      return async (method: string, path: string, body?: unknown) => {
        const sent = { "content-type": "application/json", ...headers };
        const reply = await client.request({ method, path, headers: sent, body: JSON.stringify(body) });
        const text = await reply.body.text();
        const isJson = text && String(reply.headers["content-type"]).includes("json");
        return { status: reply.statusCode, text, body: isJson ? JSON.parse(text) : undefined };
      };
    },
  };
}
