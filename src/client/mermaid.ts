import { type Diagram, type DiagramEdge, isFrame } from "../catalog/diagram.ts";
import { groupBy } from "../expressions/group-by.ts";

const ARROWS: Record<DiagramEdge["on"], string> = {
  succeeded: "-->",
  failed: "-.->",
  completed: "==>",
  finally: "-.-",
  undo: "-.-",
};

/** Mermaid reads markup, Markdown and directives even inside quotes, so all but plain characters go as their codes. */
function quoted(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} .,:=?!/()'_-]/gu, (character) => `#${character.codePointAt(0)};`)}"`;
}

export function mermaid({ nodes, edges }: Diagram): string {
  // A name may be one of Mermaid's own words, such as `end`.
  const ids = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const children = groupBy(nodes, ({ parent }) => parent);

  function linesIn(parent: string | undefined): string[] {
    const lines = (children.get(parent) ?? []).flatMap(({ id, name, role, kind }) => {
      const label = quoted(name === kind ? name : `${name}: ${kind}`);
      if (role === "container") return [`subgraph ${ids.get(id)} [${label}]`, ...linesIn(id), "end"];
      return `${ids.get(id)}${role === "trigger" ? `([${label}])` : `[${label}]`}`;
    });
    return lines.map((line) => `  ${line}`);
  }

  const arrows = edges.map(({ from, to, on, when }) => {
    const label = [on !== "succeeded" && !isFrame(on) && on, when].filter(Boolean).join(": ");
    return `  ${ids.get(from)} ${ARROWS[on]}${label && `|${quoted(label)}|`} ${ids.get(to)}`;
  });
  return ["flowchart TD", ...linesIn(undefined), ...arrows].join("\n");
}
