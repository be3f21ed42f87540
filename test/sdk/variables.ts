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
