import { fileURLToPath } from "node:url";
import { FLOW_NAME, FLOW_NAME_RULE } from "../catalog/flow-name.ts";
import { tryParseJson } from "../expressions/json.ts";
import { type FlowSource as FlowText, withoutFolder } from "../flow/compile/checked.ts";
import { isConductorFile, isWorkflow } from "../flow/files/conductor-file.ts";
import { readFlowFile } from "../flow/files/flow-files.ts";
import { demandGone, flowFilesAt, TEST_FILE } from "../flow/files/flow-paths.ts";
import type { Deployed } from "../flow/operations/deploy.ts";
import type { GivenDefinition } from "../service/definitions/deployer.ts";
import { BatonError } from "./errors.ts";
import type { Transport } from "./transport.ts";
import type { FlowSource } from "./types.ts";

const TEXT_FORM = "Give a flow's text as { name, text }.";

function isText(source: unknown): source is { name: string; text: string } {
  const { name, text } = (source ?? {}) as Record<string, unknown>;
  return typeof name === "string" && typeof text === "string";
}

export async function deploySources(
  sources: FlowSource[],
  prune: string | undefined,
  transport: Transport,
  signal: AbortSignal,
): Promise<Deployed> {
  const { flows, definitions, paths, files } = await readSources(sources, transport);
  if (prune !== undefined) {
    const { deleted } = await transport.deploy(flows, { definitions, prune, dryRun: true, count: 0 }, signal);
    await demandGone(deleted, paths, files);
  }
  return transport.deploy(flows, { definitions, prune }, signal);
}

export async function dryRunSources(
  sources: FlowSource[],
  options: { prune?: string; count?: number },
  transport: Transport,
  signal: AbortSignal,
): Promise<Pick<Deployed, "flows" | "definitions" | "deleted">> {
  const { flows, definitions, paths, files } = await readSources(sources, transport);
  const request = { ...options, flows: flows.map(withoutFolder), definitions, dryRun: true };
  const { saved: _, ...answer } = await transport.ask("POST /v1/deploys", request, signal);
  await demandGone(answer.deleted, paths, files);
  return answer;
}

/** The server checks them. */
function definitionsIn({ file, source }: FlowText): GivenDefinition[] {
  const content = tryParseJson(source.trimStart());
  if (content === undefined) throw new BatonError("invalid", `${file} is not JSON.`);
  return (Array.isArray(content) ? content : [content]).map((body) => ({
    kind: isWorkflow(body) ? "workflow" : "task",
    file,
    body,
  }));
}

/** Paths stand for the same files as in `baton apply`. */
async function readSources(
  sources: FlowSource[],
  { limits, log }: Transport,
): Promise<{ flows: FlowText[]; definitions?: GivenDefinition[]; paths: string[]; files: string[] }> {
  const [flows, definitions, paths]: [FlowText[], GivenDefinition[], string[]] = [[], [], []];
  const reading = { limits, option: "{ folder, recursive: true }", note: (message: string) => log.warn(message) };
  for (const given of sources) {
    const { folder: source = given, recursive } = (given ?? {}) as { folder?: FlowSource; recursive?: boolean };
    if (typeof source === "string" || source instanceof URL) {
      if (source instanceof URL && source.protocol !== "file:")
        throw new BatonError("invalid", `Only a file: URL can be loaded. ${TEXT_FORM}`);
      const path = typeof source === "string" ? source : fileURLToPath(source);
      if (/\n|^tasks: /.test(path)) throw new BatonError("invalid", `A string is taken as a path. ${TEXT_FORM}`);
      if (TEST_FILE.test(path) && sources.length > 1) continue;
      paths.push(path);
      for (const file of await flowFilesAt([path], { ...reading, recursive })) {
        const read = await readFlowFile(file, limits);
        if (isConductorFile(read)) definitions.push(...definitionsIn(read));
        else flows.push(read);
      }
    } else if (isText(source)) {
      // As part of a file's name, "billing/export" would replace the flow "export".
      if (!FLOW_NAME.test(source.name))
        throw new BatonError("invalid", `${JSON.stringify(source.name)} is not ${FLOW_NAME_RULE}.`);
      flows.push({ source: source.text, file: `${source.name}.yaml` });
    } else throw new BatonError("invalid", `Each argument of load is one path or one flow. ${TEXT_FORM}`);
  }
  const files = [...flows, ...definitions].map(({ file }) => file);
  return { flows, definitions: definitions.length > 0 ? definitions : undefined, paths, files };
}
