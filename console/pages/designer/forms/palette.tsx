import { type ReactElement, useState } from "react";
import { isFrame } from "../../../../src/catalog/diagram.ts";
import { iconOf } from "../../../graph/kinds.ts";
import { Field } from "../../../ui/form.tsx";
import { addTask, addTrigger, type Placement } from "../flow/node-edits.ts";
import { cleanupOf, type FlowNode, type Level, nodesOn, type Outline, TOP } from "../flow/outline.ts";
import { type Schema, TRIGGER_KINDS, VERBS } from "../flow/schema.ts";
import type { Board } from "./board.ts";

/** After the last task of a level that nothing follows yet. */
function atEnd(outline: Outline, level: Level): Placement {
  const leading = new Set(
    outline.edges.filter(({ on }) => on === "succeeded" || on === "completed").map(({ from }) => from),
  );
  const ends = nodesOn(outline, level).filter(
    ({ id, kind, role }) => role !== "trigger" && kind !== "fail" && !leading.has(id),
  );
  const last = ends.at(-1);
  return { level, after: last && { id: last.id, on: "succeeded" } };
}

/** Where a new task can go, the likeliest first. */
function placements(outline: Outline, node: FlowNode | undefined): [label: string, placement: Placement][] {
  if (!node) {
    return [
      ["At the end", atEnd(outline, TOP)],
      ["Not connected", { level: TOP, isLoose: true }],
      ["In the flow's cleanup", { level: cleanupOf(undefined) }],
    ];
  }
  const { id, name, kind, role, level, inside } = node;
  const [isTask, hasEdges] = [role !== "trigger" && !isFrame(kind), level.edges !== undefined && !isFrame(kind)];
  const offers: [isOffered: boolean, label: string, placement: Placement][] = [
    [inside !== undefined, `Inside ${name}`, atEnd(outline, inside ?? TOP)],
    [
      !isFrame(kind),
      kind === "split" ? `As a branch of ${name}` : `After ${name}`,
      { level, after: { id, on: "succeeded" } },
    ],
    [isTask && hasEdges && kind !== "split", `If ${name} fails`, { level, after: { id, on: "failed" } }],
    [isTask, `In the cleanup of ${name}`, { level: cleanupOf(node) }],
    [isTask && hasEdges, `To undo ${name}`, { level: cleanupOf(node, "undo") }],
    [hasEdges, "Not connected", { level, isLoose: true }],
  ];
  return offers.flatMap(([isOffered, label, placement]) => (isOffered ? [[label, placement]] : []));
}

function Kinds({
  noun,
  kinds,
  onPick,
}: {
  noun: string;
  kinds: Map<string, Schema>;
  onPick(kind: string): void;
}): ReactElement {
  return (
    <section className="kinds">
      <h3>{noun}s</h3>
      {[...kinds].map(([kind, { properties }]) => {
        const Icon = iconOf(kind);
        return (
          <button
            key={kind}
            type="button"
            aria-label={`Add ${kind} ${noun.toLowerCase()}`}
            title={properties?.[kind]?.description}
            onClick={() => onPick(kind)}
          >
            <Icon aria-hidden />
            {kind}
          </button>
        );
      })}
    </section>
  );
}

export function Palette({ board, node }: { board: Board; node: FlowNode | undefined }): ReactElement {
  const offers = new Map(placements(board.outline, node));
  const [where, setWhere] = useState("");
  const placement = offers.get(where) ?? [...offers.values()][0] ?? { level: TOP };
  return (
    <>
      <Field label="Where a task goes">
        <select
          value={offers.has(where) ? where : [...offers.keys()][0]}
          onChange={({ target }) => setWhere(target.value)}
        >
          {[...offers.keys()].map((label) => (
            <option key={label}>{label}</option>
          ))}
        </select>
      </Field>
      <Kinds noun="Task" kinds={VERBS} onPick={(verb) => board.edit((text) => addTask(text, verb, placement))} />
      <Kinds noun="Trigger" kinds={TRIGGER_KINDS} onPick={(kind) => board.edit((text) => addTrigger(text, kind))} />
    </>
  );
}
