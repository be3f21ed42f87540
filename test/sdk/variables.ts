import { startProcess } from "../support/cli.ts";

const NO_KEY = { CONDUCTOR_AUTH_KEY: undefined, CONDUCTOR_AUTH_SECRET: undefined };

/** Starts a program from a shell into which the server's printed variables have been pasted. */
export async function startWithPrinted(server, command: string[]) {
  const [lines] = await server.process.printed(/( {2}export CONDUCTOR_.*\n){3}/);
  return startProcess("sh", ["-c", `${lines}exec "$@"`, "sh", ...command], { cwd: server.cwd, env: NO_KEY });
}

export function startWithoutKey({ url, cwd }, [program, ...args]: string[]) {
  return startProcess(program, args, { cwd, env: { CONDUCTOR_SERVER_URL: `${url}/api`, ...NO_KEY } });
}

/** Gives a new namespace's view of a server, and what starts a program that has only a key of that namespace. */
export async function inNamespace(server) {
  await server.request("POST", "/v1/namespaces", { name: "team" });
  const key = (await server.baton("keys", "create", "lead", "--role", "admin", "--namespace", "team")).stdout.trim();
  const env = { CONDUCTOR_SERVER_URL: `${server.url}/api`, CONDUCTOR_AUTH_KEY: "any", CONDUCTOR_AUTH_SECRET: key };
  const team = { request: (method, path, body) => server.request(method, path, body, key) };
  return [
    team,
    (_team, [program, ...args]: string[]) => startProcess(program, args, { cwd: server.cwd, env }),
  ] as const;
}
