import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { loadFlow } from "../../src/flow/compile/load.ts";

export function problemsOf(text, limits = {}) {
  return loadFlow(text, { file: "flow.yaml", limits: { ...DEFAULT_LIMITS, ...limits } }).problems;
}

/** Takes each `§` out of a text, and gives the places where they stood. */
export function unmark(marked) {
  const parts = marked.split("§");
  const places = parts.slice(1).map((_, index) => {
    const before = parts.slice(0, index + 1).join("");
    return { line: before.split("\n").length, column: before.length - before.lastIndexOf("\n") };
  });
  return { text: parts.join(""), places };
}
