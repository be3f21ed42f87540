// Checks that imports in src/ point down the layers, and form no cycle among the files and folders of any folder.
// Imports of types count too.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { ROOT } from "./project.js";

const LAYERS = [
  ...["cli", "library", "agent", "client", "server", "conductor", "flow", "service", "access", "triggers", "catalog"],
  ...["runtime", "tasks", "store", "engine", "expressions"],
];
const IMPORT = /(?:\bfrom |\bimport |\bimport\()"(\.[^"]+\.ts)"/g;

const source = posix.join(process.argv[2] ?? ROOT, "src");
const files = readdirSync(source, { recursive: true }).filter((file) => file.endsWith(".ts"));
const problems = [];
/** From a file or folder to those beside it that it imports, each with one import that shows it. */
const siblings = new Map();

for (const file of files)
  for (const [, path] of readFileSync(posix.join(source, file), "utf8").matchAll(IMPORT)) {
    const target = posix.join(posix.dirname(file), path);
    const [from, to] = [file.split("/"), target.split("/")];
    const shown = `src/${file} imports src/${target}`;
    const depth = from.findIndex((name, index) => name !== to[index]) + 1;
    if (depth > 1) {
      const [one, other] = [from, to].map((names) => names.slice(0, depth).join("/"));
      siblings.set(one, (siblings.get(one) ?? new Map()).set(other, shown));
    } else if (!LAYERS.includes(from[0]) || LAYERS.indexOf(to[0]) < LAYERS.indexOf(from[0]))
      problems.push(`${shown}, which is not below it in the layers of docs/architecture.md`);
  }

const done = new Set();
function visit(name, trail) {
  if (trail.includes(name)) {
    const cycle = [...trail.slice(trail.indexOf(name)), name];
    const steps = cycle.slice(1).map((to, index) => siblings.get(cycle[index]).get(to));
    problems.push(`A cycle: ${steps.join(", and ")}`);
  } else if (!done.has(name)) {
    for (const next of siblings.get(name)?.keys() ?? []) visit(next, [...trail, name]);
    done.add(name);
  }
}
for (const name of siblings.keys()) visit(name, []);

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
