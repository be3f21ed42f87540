import { readFileSync } from "node:fs";
import { join } from "node:path";
import { baton, type ProcessOptions, startBaton } from "./cli.ts";
import { tempFolder } from "./folder.ts";

interface ServerOptions extends Partial<ProcessOptions> {
  /** More options for `baton serve`. */
  args?: string[];
  /** Written to its folder first, unless `cwd` gives one. */
  files?: Record<string, string>;
}

/** A real `baton serve` on a free loopback port, with its data in `.baton` under `cwd`. */
export async function startServer({
  args = [],
  files,
  env,
  defer,
  cli,
  cwd = tempFolder(files, defer),
}: ServerOptions = {}) {
  async function launch(port: string) {
    const started = startBaton(["serve", "--port", port, ...args], {
      cwd,
      env: { BATON_DRAIN: "0s", ...env },
      defer,
      cli,
    });
    const [, url] = await started.printed(/serving at (\S+)\n/);
    return { url, pid: started.child.pid as number, process: started };
  }

  const server = {
    ...(await launch("0")),
    cwd,
    data: join(cwd, ".baton"),
    key: readFileSync(join(cwd, ".baton/admin.key"), "utf8").trim(),

    /** Resolves once the process has ended. */
    kill(signal: NodeJS.Signals = "SIGKILL") {
      server.process.child.kill(signal);
      return server.process.ended;
    },

    /** Kills it if it is alive, and starts it on the same data. `url` changes unless the port is kept. */
    async restart({ signal = "SIGKILL", keepPort = false }: { signal?: NodeJS.Signals; keepPort?: boolean } = {}) {
      await server.kill(signal);
      Object.assign(server, await launch(keepPort ? new URL(server.url).port : "0"));
    },

    /** Calls any route with the key. A string is sent as it is, and anything else as JSON. */
    async request(method: string, path: string, body?: unknown, key: string = server.key) {
      const response = await fetch(server.url + path, {
        method,
        headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const text = await response.text();
      const isJson = response.headers.get("content-type")?.includes("json");
      return { status: response.status, text, body: isJson && text ? JSON.parse(text) : undefined };
    },

    /** Runs a client command against it. */
    baton: (...words: string[]) => baton(words, { cwd, env: { BATON_SERVER: server.url }, defer }),
  };
  return server;
}
