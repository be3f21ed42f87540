// What `baton types` prints. src/library/flow-types.ts has the types that read it.
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type CheckedFlow, checkAll, checkFlow } from "../compile/checked.ts";
import type { Flow } from "../compile/load.ts";
import { isAutomatic, type Trigger } from "../compile/triggers.ts";
import { isConductorFile } from "../files/conductor-file.ts";
import { readFlowFile } from "../files/flow-files.ts";
import { readDocument } from "../read/document.ts";
import { Source } from "../read/source.ts";
import { fullNames } from "../task-names.ts";
import { indented, inputType, type Member, nameType, objectType, objectTypeOf } from "./value-types.ts";

export async function declareTypes(files: string[], limits: Limits, note: (message: string) => void): Promise<string> {
  const byName = new Map<string, CheckedFlow>();
  await checkAll(files, async (file) => {
    const source = await readFlowFile(file, limits);
    if (isConductorFile(source)) return note(`Passed over ${file}, since only flows have types.`);
    const checked = checkFlow(source, limits);
    const { name } = checked.flow;
    const other = byName.get(name);
    if (other) throw new Refusal("invalid", `${other.file} and ${file} both hold the flow "${name}".`);
    byName.set(name, checked);
  });
  const flows = [...byName.keys()].sort().flatMap((name) => byName.get(name) ?? []);
  const queues = new Set(flows.flatMap(({ flow }) => queuesOf(flow)));
  return `// Written by "baton types". Run it again after a flow has changed.
import type {} from "baton-engine";

export type Flows = ${objectType(flows.map((each) => describeFlow(each, limits)))};

export type Queues =${Array.from(queues, (each) => `\n${indented(`| ${each}`)}`).join("") || " never"};

declare module "baton-engine" {
  interface Register {
    flows: Flows;
    queues: Queues;
  }
}
`;
}

function describeFlow({ flow, file, source }: CheckedFlow, limits: Limits): Member {
  const outputs = readDocument(new Source(file, source), limits)?.get("outputs");
  const [manual, second] = Object.values(flow.triggers).filter((each) => each.kind === "manual" && !isAutomatic(each));
  const triggers = Object.entries(flow.triggers).map(([name, each]) => ({ name, type: inputsFor(flow, each) }));
  const type = objectType([
    // Without one manual trigger, a start must name its trigger.
    { name: "inputs", type: manual && !second ? inputsFor(flow, manual) : "never" },
    { name: "outputs", type: objectTypeOf(outputs, flow.inputs) },
    { name: "triggers", type: objectType(triggers) },
  ]);
  return { name: flow.name, description: flow.description, type };
}

function inputsFor({ inputs }: Flow, { input: given, computed = [] }: Trigger): string {
  // The type {} would take any input.
  if (Object.keys(inputs).length === 0) return "Record<string, never>";
  return objectType(
    Object.entries(inputs).map(([name, input]) => ({
      name,
      description: input.description,
      type: inputType(input, "given"),
      isOptional: input.default !== undefined || Object.hasOwn(given, name) || computed.includes(name),
    })),
  );
}

function queuesOf({ graph, inputs }: Flow): string[] {
  return [...fullNames(graph).keys()].flatMap(({ field }) => {
    const setting = field.get("worker");
    if (!setting) return [];
    return objectType([
      { name: "name", type: nameType(setting.main("queue"), inputs) },
      { name: "input", type: objectTypeOf(setting.get("input"), inputs) },
    ]);
  });
}
