import { ArrowRight, ArrowUp } from "lucide-react";
import type { ReactElement } from "react";
import { Field } from "../../../ui/form.tsx";
import { pathOf } from "../flow/choice.ts";
import { editEdge, idOf, nodeWith, retarget, shadows, triedBefore, tryEarlier } from "../flow/edge-edits.ts";
import { type FlowEdge, nodesOn } from "../flow/outline.ts";
import { EDGE, type Schema } from "../flow/schema.ts";
import { valueAt } from "../yaml/value.ts";
import type { Board, Writer } from "./board.ts";
import { FormHead } from "./form-head.tsx";
import { Settings } from "./settings.tsx";

/** The values of `set` are JavaScript, so quotes that are typed must stay, and not be read as JSON's. */
const SETTINGS: Schema = {
  properties: {
    ...EDGE.properties,
    set: { ...EDGE.properties?.set, additionalProperties: { type: ["string", "number", "boolean"] } },
  },
};

export function EdgeForm({ board, edge }: { board: Board; edge: FlowEdge }): ReactElement {
  const { outline } = board;
  const [id, path, from, to] = [
    idOf(outline, edge),
    pathOf(edge),
    nodeWith(outline, edge.from),
    nodeWith(outline, edge.to),
  ];
  const title = `${from.name} → ${to.name}`;
  if (!edge.level.edges) {
    return (
      <>
        <FormHead icon={ArrowRight} title={title} />
        <p className="muted">Cleanup and undo tasks run in written order, however the work before them ended.</p>
      </>
    );
  }
  // A split takes every satisfied edge, so their order is of no account.
  const isOrdered = from.kind !== "split";
  const write: Writer = (change, isTyped) =>
    board.edit((text) => {
      const edited = editEdge(text, id, change);
      return isOrdered ? tryEarlier(edited, id, shadows) : edited;
    }, isTyped);
  const nearest = isOrdered ? triedBefore(outline, edge).at(-1) : undefined;
  const value = path && valueAt(board.flow, path);
  return (
    <>
      <FormHead icon={ArrowRight} title={title} onDelete={board.removeChosen} />
      <Field label="Leads to">
        <select
          value={to.name}
          onChange={({ target: { value: name } }) => board.edit((text) => retarget(text, id, name))}
        >
          {nodesOn(outline, edge.level).map(
            ({ name, role }) => role !== "trigger" && <option key={name}>{name}</option>,
          )}
        </select>
      </Field>
      <Settings
        schema={SETTINGS}
        value={new Map([["on", edge.on], ...(value instanceof Map ? value : [])])}
        path={[]}
        write={write}
        shown={["on", "if"]}
        hidden={from.role === "trigger" ? ["from", "to", "on"] : ["from", "to"]}
      />
      {nearest && (
        <button
          type="button"
          onClick={() => board.edit((text) => tryEarlier(text, id, (_other, _edge, isNearest) => isNearest))}
        >
          <ArrowUp aria-hidden />
          <span className="clip">Try before the edge to {nodeWith(outline, nearest.to).name}</span>
        </button>
      )}
    </>
  );
}
