/** A definition as a picture, for the console and for Mermaid. It says nothing of where things go on a page. */
export interface Diagram {
  /** In written order, each container before what is in it. */
  nodes: DiagramNode[];
  edges: DiagramEdge[];
}

export interface DiagramNode {
  /** Unique in the diagram, as `outer.inner` is. */
  id: string;
  name: string;
  role: "trigger" | "task" | "container";
  /** A trigger's kind, a task's verb, or Conductor's type. */
  kind: string;
  /** Its main setting, in a few words. */
  detail?: string;
  /** The container that it is in. */
  parent?: string;
}

export interface DiagramEdge {
  from: string;
  to: string;
  /** `finally` and `undo` lead from a task to the frame around those tasks. */
  on: "succeeded" | "failed" | "completed" | Frame;
  /** Its condition, or a SWITCH's case. */
  when?: string;
}

/** The kinds of node that only hold tasks, which run in written order. */
export type Frame = "finally" | "undo";

export function isFrame(word: string): word is Frame {
  return word === "finally" || word === "undo";
}

const MAX_DETAIL_LENGTH = 80;

export function detailFrom(text: string | undefined): string | undefined {
  const line = text?.trim().replace(/\s+/g, " ");
  return line && line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH)}…` : line || undefined;
}

/** A task may have the name of a flow's implied trigger. */
export function triggerNodeId(trigger: string): string {
  return `->${trigger}`;
}
