import { EDITED, idOf, stepsOf } from "./versions.ts";

const keyIn = ({ input }) => (input?.env ?? input)?.key;

/** For a commit to a run of the edited definitions, gives the rule that it breaks and how, if any. */
export function brokenByMigration(before, { head, all }, { journal }) {
  const steps = new Map(stepsOf(head.flowVersion).map((step) => [String(step.id), step]));
  const isMixed = journal.some(({ type }) => type === "migrate");
  const [succeeded, keys, places] = [new Set(), new Map(), new Map()];
  for (const attempt of all) {
    const { seq, task, token, status, exit } = attempt;
    const [place, key] = [`${token.parent}.${token.index} ${idOf(task)}`, keyIn(attempt)];
    const name = `${head.id} #${seq} ${task}`;
    if (status === "succeeded" && succeeded.has(place)) return ["repeats", name];
    if (status === "succeeded") succeeded.add(place);
    if (key && ((keys.get(place) ?? key) !== key || (places.get(key) ?? place) !== place)) return ["taskKeys", name];
    if (key) [keys.set(place, key), places.set(key, place)];
    const step = steps.get(idOf(task));
    if (exit === undefined && !step && !task.startsWith("join")) return ["places", name];
    // A commit with a migration in it may also have what was done under the version before.
    if (isMixed || !step) continue;
    const { text } = attempt.input?.env ?? attempt.input ?? {};
    if (status === "queued" && text !== String(step.text)) return ["texts", `${name} has the text ${text}`];
    const top = head.dialect === "flow" && !before?.attempts.has(seq) ? EDITED[head.flowVersion - 1] : [];
    if (top.slice(0, Math.max(0, top.indexOf(step))).some(({ verb }) => verb === "approval"))
      return ["approvals", name];
  }
  return undefined;
}
