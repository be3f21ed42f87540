import { newKey } from "../../access/credentials.ts";
import { Keys } from "../../access/keys.ts";
import type { FlowDialect } from "../../flow/dialect.ts";
import { closeServer, createServer, listen } from "../../server/server.ts";
import type { Assembly } from "../../service/assemble.ts";
import { describeFailure } from "../failure.ts";
import { printNote } from "../output.ts";
import { workerVariables } from "../worker-variables.ts";

export { dialectExecutors, dialectInstaller } from "../../server/dialects.ts";

const HOST = "127.0.0.1";

/** Serves workers for as long as one `baton run` lasts. Resolves with what closes the port. */
export async function serveWorkers(
  needs: Assembly,
  flows: FlowDialect,
  port: number,
  anonymousConductor?: boolean,
): Promise<() => Promise<void>> {
  await needs.unlock();
  const givenKey = process.env.BATON_KEY?.trim();
  const adminKey = givenKey || newKey();
  const log = { info: printNote, warn: printNote, error: (error: unknown) => printNote(describeFailure(error)) };
  const keys = new Keys(needs.catalog, adminKey);
  const app = createServer({ needs: { ...needs, keys }, flows, host: HOST, anonymousConductor, log });
  const url = await listen(app, HOST, port);
  const variables = workerVariables(url, givenKey ? "$BATON_KEY" : adminKey);
  printNote(`Serving workers at ${url}/api. Give them these variables:\n${variables}`);
  return () => closeServer(app);
}
