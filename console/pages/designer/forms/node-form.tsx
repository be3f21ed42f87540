import { ArrowRight, Workflow } from "lucide-react";
import type { ReactElement } from "react";
import { isFrame } from "../../../../src/catalog/diagram.ts";
import { iconOf } from "../../../graph/kinds.ts";
import { Field, submitted } from "../../../ui/form.tsx";
import { connect, idOf, nodeWith } from "../flow/edge-edits.ts";
import { writeOutTrigger } from "../flow/node-edits.ts";
import { type FlowNode, nodesOn } from "../flow/outline.ts";
import { DEFAULT_ITEM, renameItem, renameNode } from "../flow/rename.ts";
import { FLOW, TRIGGER_KINDS, VERBS } from "../flow/schema.ts";
import { textOf, valueAt } from "../yaml/value.ts";
import type { Board, Writer } from "./board.ts";
import { FormHead } from "./form-head.tsx";
import { NameInput } from "./inputs.tsx";
import { Settings } from "./settings.tsx";

export function FlowForm({ board }: { board: Board }): ReactElement {
  const write: Writer = (change, isTyped) => board.edit((text) => change(text, [], board.tell), isTyped);
  return (
    <>
      <FormHead icon={Workflow} title="The flow" />
      <Settings
        schema={{ ...FLOW, required: ["name"] }}
        value={board.flow}
        path={[]}
        write={write}
        shown={["description"]}
      />
    </>
  );
}

const FRAMES = {
  finally: { title: "Cleanup", about: FLOW.properties?.finally?.description },
  undo: { title: "Undo", about: VERBS.get("run")?.properties?.undo?.description },
};

export function NodeForm({ board, node }: { board: Board; node: FlowNode }): ReactElement {
  const { id, name, kind, role, path, level } = node;
  const isTrigger = role === "trigger";
  const schema = (isTrigger ? TRIGGER_KINDS : VERBS).get(kind);
  const write: Writer = (change, isTyped) =>
    board.edit((text) => change(isTrigger ? writeOutTrigger(text) : text, path, board.tell), isTyped);
  const title = isFrame(kind) ? FRAMES[kind].title : `${kind} ${isTrigger ? "trigger" : "task"}`;
  return (
    <>
      <FormHead icon={iconOf(kind)} title={title} onDelete={board.removeChosen} />
      {isFrame(kind) ? (
        <p className="muted">{FRAMES[kind].about}</p>
      ) : (
        <>
          <Field label="Name">
            <NameInput value={name} onEnter={(next) => board.edit((text) => renameNode(text, id, next, board.tell))} />
          </Field>
          {kind === "each" && (
            <Field label="Name of the item" hint="What expressions call it.">
              <NameInput
                value={textOf(valueAt(board.flow, [...path, "each", "as"])) || DEFAULT_ITEM}
                onEnter={(next) => board.edit((text) => renameItem(text, id, next, board.tell))}
              />
            </Field>
          )}
          {schema && <Settings schema={schema} value={valueAt(board.flow, path)} path={[]} write={write} />}
          {level.edges && <Leaving board={board} node={node} />}
        </>
      )}
    </>
  );
}

/** The edges that leave a node, in the order in which they are tried, and a way to draw one without a pointer. */
function Leaving({ board, node }: { board: Board; node: FlowNode }): ReactElement {
  const { outline } = board;
  const edges = outline.edges.filter(({ from, on }) => from === node.id && !isFrame(on));
  const tasks = nodesOn(outline, node.level).filter(({ role }) => role !== "trigger");
  const targets = [...tasks.filter((task) => task !== node), ...tasks.filter((task) => task === node)];
  return (
    <section className="leaving">
      <h3>Edges out{edges.length > 1 && node.kind !== "split" && ": the first satisfied wins"}</h3>
      {[...edges.entries()].map(([at, edge]) => (
        <button key={at} type="button" onClick={() => board.choose({ edge: idOf(outline, edge) })}>
          <ArrowRight role="img" aria-label="Edge to" />
          <span className="clip">
            {nodeWith(outline, edge.to).name} <small>{edge.when ? `if ${edge.when}` : `on ${edge.on}`}</small>
          </span>
        </button>
      ))}
      {targets.length > 0 && (
        <form className="item" onSubmit={submitted(({ to = "" }) => board.edit((text) => connect(text, node.id, to)))}>
          <select name="to" aria-label="New edge to">
            {targets.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
          <button type="submit">Connect</button>
        </form>
      )}
    </section>
  );
}
