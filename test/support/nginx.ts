import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { vi } from "vitest";
import { startProcess } from "./cli.ts";
import { tempFolder } from "./folder.ts";

const env = { PATH: `${process.env.PATH}:/usr/sbin` };

/** For `skipIf`. CI must have it. */
export const LACKS_NGINX = spawnSync("nginx", ["-v"], { env }).status !== 0 && !process.env.CI;

export async function freeAddress() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const address = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), "close");
  return address;
}

/** A real nginx with a plain `proxy_pass`, to one server or to several in turn, and its default limits. `settings` go in its `server` block. */
export async function startNginx(upstream: string | string[], settings = "") {
  const address = await freeAddress();
  const members = [upstream].flat().map((url) => `server ${new URL(url).host} max_fails=0;`);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const cwd = tempFolder({
    "nginx.conf": `daemon off; pid nginx.pid; events {}
http {
  ${folders.join(" ")}
  log_format brief '$status $uri';
  log_format upstream '$upstream_addr';
  access_log access.log brief;
  upstream localhost { ${members.join(" ")} }
  server { listen ${address}; location / { proxy_pass ${Array.isArray(upstream) ? "http://localhost" : upstream}; } ${settings} }
}`,
  });
  // Under root, its workers are another user.
  chmodSync(cwd, 0o755);
  startProcess("nginx", ["-p", cwd, "-c", "nginx.conf", "-e", "stderr"], { cwd, env });
  const url = `http://${address}`;
  await vi.waitFor(() => fetch(`${url}/health`, { redirect: "manual" }), { timeout: 20_000 });
  return {
    url,
    folder: cwd,
    /** The paths of the requests that got this status. */
    answered: (status: number) =>
      readFileSync(join(cwd, "access.log"), "utf8").match(new RegExp(`(?<=^${status} ).*`, "gm")) ?? [],
  };
}
