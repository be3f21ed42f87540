import { type FlowSource, withoutFolder } from "../flow/compile/checked.ts";
import { bytesOf } from "../flow/files/listed-files.ts";
import type { Deployed, DeployRequest } from "../flow/operations/deploy.ts";
import type { ApiClient } from "./client.ts";

/** First uploads those of the flows' files that the server lacks. */
export async function sendDeploy(
  client: ApiClient,
  flows: FlowSource[],
  request: Omit<DeployRequest, "flows">,
  signal?: AbortSignal,
): Promise<Deployed> {
  const files = flows.flatMap(({ files = [], filesIn = "" }) =>
    files.map(({ name, sha256 }) => ({ sha256, open: () => bytesOf(filesIn, name) })),
  );
  if (!request.dryRun) await client.uploadMissing(files, signal);
  return client.ask("POST /v1/deploys", { ...request, flows: flows.map(withoutFolder) }, signal);
}
