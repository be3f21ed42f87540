import { diffArrays } from "diff";
import { normalizeText } from "../../../src/flow/read/problem.ts";

/** The editor works in plain line feeds. This gives each untouched line its old end again, and new ones the first line's. */
export function withLineEndsOf(original: string, edited: string): string {
  const mark = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  if (!original.includes("\r")) return mark + edited;
  const ends = original.match(/\r\n?|\n/g) ?? [];
  const usual = ends[0] ?? "\n";
  const lines: [text: string, end: string][] = [];
  let at = 0;
  for (const { value, added, removed } of diffArrays(normalizeText(original).split("\n"), edited.split("\n"))) {
    if (removed) at += value.length;
    else for (const line of value) lines.push([line, added ? usual : (ends[at++] ?? usual)]);
  }
  return mark + lines.map(([text, end], index) => (index === lines.length - 1 ? text : text + end)).join("");
}
