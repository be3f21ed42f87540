import { Random } from "./random.ts";

const VERSIONS = 24;
const work = (id, verb = "worker") => ({ id, verb, text: 0 });

/** A definition is a list of steps. A step has `lists` if it is a split or a container, and keeps its `id` if renamed. */
const FIRST = [
  work(1),
  { id: 2, verb: "split", lists: [[work(3), work(4, "run")], [work(5, "delay")], [work(6)]] },
  { id: 7, verb: "each", lists: [[work(8), work(9, "run")]] },
  { id: 10, verb: "group", lists: [[work(11)]] },
  work(12),
];

const stepsIn = (list) => list.flatMap((step) => [step, ...(step.lists ?? []).flatMap(stepsIn)]);
const nameOf = ({ id, isRenamed }) => `${isRenamed ? "renamed" : "task"}${id}`;
export const idOf = (name) => name.replace(/^(renamed|task)/, "");

function edit(steps, random, newId) {
  const all = stepsIn(steps);
  const list = random.pick([steps, ...all.flatMap(({ lists = [] }) => lists)]);
  const [step, place] = [random.pick(list), random.between(0, list.length - 1)];
  const split = all.find(({ verb }) => verb === "split");
  const leaf = random.pick(all.filter(({ lists, verb }) => !lists && verb !== "approval"));
  random.pick([
    () => list.splice(place, 0, work(newId)),
    () => list.length > 1 && !step.lists && list.splice(list.indexOf(step), 1),
    () => list.splice(place, 0, ...list.splice(list.indexOf(step), 1)),
    () => Object.assign(step, { isRenamed: !step.isRenamed }),
    () => leaf.text++,
    () => Object.assign(leaf, { verb: random.pick(["worker", "run", "delay"]) }),
    () => Object.assign(leaf, { isLocked: !leaf.isLocked }),
    () => Object.assign(step, { isWide: !step.isWide }),
    () => split.lists.push(split.lists.shift()),
    () => (split.lists.length > 2 ? split.lists.shift() : split.lists.push([work(newId)])),
    () => random.chance(0.4) && steps.splice(random.between(0, steps.length), 0, work(newId, "approval")),
  ])();
}

/** Each is a few random edits away from the first or from an earlier one. They are the same for every seed. */
export const EDITED = (() => {
  const [random, versions] = [new Random(1), [FIRST]];
  while (versions.length < VERSIONS) {
    const steps = structuredClone(random.chance(0.5) ? FIRST : random.pick(versions));
    for (let edits = random.between(2, 5); edits > 0; edits--) edit(steps, random, versions.length * 100 + edits);
    versions.push(steps);
  }
  return versions;
})();

export const stepsOf = (version) => stepsIn(EDITED[version - 1]);

/** What `--map` must say between two versions. */
export function renames(from, to) {
  const names = new Map(stepsOf(to).map((step) => [step.id, nameOf(step)]));
  const renamed = stepsOf(from).filter((step) => names.has(step.id) && names.get(step.id) !== nameOf(step));
  return Object.fromEntries(renamed.map((step) => [nameOf(step), names.get(step.id)]));
}

function bodyOf(list) {
  const [tasks, edges] = [{}, []];
  function chain(steps, from) {
    return steps.reduce((last, step) => {
      const [name, join] = [nameOf(step), `join${step.id}`];
      tasks[name] = taskOf(step);
      if (last) edges.push(`${last} -> ${name}`);
      if (step.verb !== "split") return name;
      for (const branch of step.lists) edges.push(`${chain(branch, name)} -> ${join}`);
      tasks[join] = { join: { split: name, need: step.isWide ? 2 : "all" } };
      return join;
    }, from);
  }
  chain(list);
  return { tasks, ...(edges.length > 0 && { edges }) };
}

function taskOf({ verb, text, lists, isLocked, isWide }) {
  const input = { key: "${{ task.key }}", text: `${text}` };
  const guards = { retry: { attempts: 2, delay: isWide ? "200ms" : "50ms" }, ...(isLocked && { lock: "edited" }) };
  if (verb === "worker") return { worker: { queue: "work", lease: "1s", input }, ...guards };
  if (verb === "run") return { run: "build", env: input, ...guards };
  if (verb === "delay") return { delay: `${300 + 200 * text}ms` };
  // Nobody ever gives it.
  if (verb === "approval") return { approval: "Go on?", timeout: "500ms" };
  if (verb === "each") return { each: { in: [1, 2], parallel: isWide ? 2 : 1, ...bodyOf(lists[0]) } };
  return verb === "group" ? { group: bodyOf(lists[0]) } : { split: {} };
}

export const flowSource = (steps) => JSON.stringify(bodyOf(steps));

export function conductorTasks(steps) {
  return steps.flatMap((step) => {
    const { id, verb, text, lists = [] } = step;
    const task = (type, more) => ({ name: nameOf(step), taskReferenceName: nameOf(step), type, ...more });
    const inner = lists.map(conductorTasks);
    if (verb === "group")
      return task("SWITCH", { evaluatorType: "value-param", expression: "none", defaultCase: inner[0] });
    if (verb === "each") return task("DO_WHILE", { items: "${workflow.input.items}", loopOver: inner[0] });
    if (verb === "approval") return [];
    if (verb === "delay") return task("WAIT", { inputParameters: { duration: `${text + 1} seconds` } });
    if (verb !== "split") return task("SIMPLE", { name: "work", inputParameters: { text: `${text}` } });
    const joinOn = inner.map((branch) => branch.at(-1).taskReferenceName);
    return [task("FORK_JOIN", { forkTasks: inner }), task("JOIN", { taskReferenceName: `join${id}`, joinOn })];
  });
}
