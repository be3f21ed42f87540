import { groupKind } from "../../engine/kinds/containers.ts";
import { about, type Keys, listOf, mapOf, NAME, type Shape, settings } from "../../expressions/shapes.ts";
import { agentShape } from "../../triggers/selector.ts";
import { readSelector } from "../values/agent-choice.ts";
import { edgeShape } from "./edge-shape.ts";
import { MISTAKEN, type Verb } from "./verb.ts";

export function bodyKeys(task: Shape): [required: Keys, optional: Keys] {
  return [
    { tasks: about("The tasks inside, which begin with the first.", mapOf(task, NAME)) },
    { edges: about("Edges between them. Default: written order.", listOf(edgeShape())) },
  ];
}

export const group: Verb = {
  shape(task) {
    const [required, optional] = bodyKeys(task);
    const agent = about("Labels. The least loaded agent that has them runs every command inside.", agentShape());
    return about(
      "Runs tasks as one, so that they share a timeout, retry, lock, finally or agent.",
      settings(required, { ...optional, agent }),
    );
  },
  inside: () => ({}),
  agentGroup(setting, values) {
    const field = setting.get("agent");
    return field && { field, selector: readSelector(field, values), item: values.itemPlace(), users: new Set() };
  },
  compile: (setting, { body }) => ({
    kind: body?.first ? { ...groupKind(body.first), keepsAgent: setting.get("agent") !== undefined } : MISTAKEN,
  }),
};
