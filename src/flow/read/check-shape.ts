import type { core } from "zod/mini";
import type { Shape } from "../../expressions/shapes.ts";
import { nearest } from "../../expressions/suggest.ts";
import type { Field } from "./field.ts";

/** Reports each place where a field departs from its schema. `label` is what messages call the field. */
export function checkShape(field: Field, shape: Shape, label: string): void {
  try {
    for (const issue of shape.safeParse(field.rounded).error?.issues ?? []) reportIssue(field, issue, label);
  } catch (error) {
    // The library passes its findings as arguments, of which the stack holds about 100,000.
    if (!(error instanceof RangeError)) throw error;
    field.reject("value.invalid", `${label} has too many mistakes to tell. Check a small part of it first.`);
  }
}

/** Finds the one key that says what a task or trigger is. `others` are the keys that may stand beside it. */
export function chooseKey(field: Field, noun: string, choices: string[], others: () => string[]): string | undefined {
  const keys = [...field.entries.values()].map(({ key }) => key);
  const [chosen, ...extra] = keys.filter(({ text }) => choices.includes(text));
  for (const key of extra) {
    key.reject(`${noun}.several`, `Only one ${noun} fits here, and "${chosen?.text}" came first. Move or remove one.`);
  }
  if (chosen) return chosen.text;
  const allowed = others();
  const strange = keys.filter(({ text }) => !allowed.includes(text));
  for (const key of strange) key.rejectWord(noun, choices);
  if (strange.length === 0) {
    field.reject(`${noun}.missing`, `A ${noun} is missing. Write a map with one of the keys ${choices.join(", ")}.`);
  }
  return undefined;
}

function reportIssue(parent: Field, issue: core.$ZodIssue, label: string): void {
  const [step, ...path] = issue.path;
  if (step === undefined) {
    reportHere(parent, issue, label);
    return;
  }
  const entry = parent.entries.get(String(step));
  const child = typeof step === "number" ? parent.items[step] : entry?.value;
  if (!child) {
    parent.source.report(parent.offset, "key.missing", `${label} needs "${String(step)}".`);
    parent.isRejected = true;
  } else if (issue.code === "invalid_key" && path.length === 0) {
    entry?.key.report("name.invalid", `The name ${JSON.stringify(step)} must be ${issue.issues[0]?.message}.`);
  } else {
    const name = typeof step === "number" ? `Item ${step + 1} of ${label}` : JSON.stringify(step);
    reportIssue(child, { ...issue, path }, name);
  }
}

function reportHere(field: Field, issue: core.$ZodIssue, label: string): void {
  if (issue.code === "unrecognized_keys") {
    const known = issue.message.split(" ").filter(Boolean);
    for (const key of issue.keys) field.entries.get(key)?.key.rejectWord("key", known);
    return;
  }
  // Of several forms, the author meant the one whose type they used.
  const meant = issue.code === "invalid_union" ? issue.errors.find((issues) => !issues.some(isOtherForm)) : undefined;
  if (meant) for (const inner of meant) reportIssue(field, inner, label);
  else if (issue.code !== "invalid_value") field.reject("value.invalid", `${label} must be ${issue.message}.`);
  else {
    const word = nearest(field.text, issue.values.map(String));
    field.reject("value.invalid", `${label} must be ${issue.message}.${word ? ` Did you mean "${word}"?` : ""}`);
  }
}

function isOtherForm(issue: core.$ZodIssue): boolean {
  if (issue.path.length > 0) return false;
  if (issue.code === "invalid_union") return issue.errors.every((issues) => issues.some(isOtherForm));
  return issue.code === "invalid_type" || issue.code === "invalid_value";
}
