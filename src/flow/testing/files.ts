import { createHash } from "node:crypto";
import { basename } from "node:path";
import type { Attempt, FileReference, Outcome } from "../../engine/run.ts";
import { member } from "../../expressions/json.ts";
import { either, mapOf, TEXT } from "../../expressions/shapes.ts";
import { inputFilesOf } from "../../tasks/files/input-files.ts";
import { asReference, demandInnerPath, demandReference, referencesIn } from "../../tasks/files/reference.ts";
import { inputText } from "../../tasks/input-text.ts";
import type { Field } from "../read/field.ts";
import { checkReference, REFERENCE } from "../values/file-settings.ts";

type Files = Record<string, FileReference>;

export const FILES = mapOf(either("the file's text, or its reference", TEXT, REFERENCE));

/** A test stores no file, so it needs only the reference that a text would get. */
export function referenceTo(path: string, text: string): FileReference {
  return {
    name: basename(path),
    bytes: Buffer.byteLength(text),
    sha256: createHash("sha256").update(text).digest("hex"),
  };
}

export function readFiles(section: Field | undefined): Files {
  const read = (path: string, field: Field): FileReference =>
    (field.form === "map" && asReference(checkReference(field).value)) || referenceTo(path, field.text);
  return Object.fromEntries(section?.pairs().map(([path, field]) => [path, read(path, field)]) ?? []);
}

function givenTo({ input, job }: Attempt): Files {
  // A worker's input may have any keys.
  const setting = (key: string) => (job?.executor ? member(input, key) : undefined);
  const file = setting("file");
  const sent = file === undefined ? referencesIn(setting("attach") ?? [], "attach") : [demandReference(file, '"file"')];
  return Object.fromEntries([...inputFilesOf(setting("inputFiles")), ...sent.map((each) => [each.name, each])]);
}

/** It fails where its executor would refuse the settings. A path that is no pattern gives an empty file, unless mocked. */
export function withFiles(outcome: Outcome, attempt: Attempt, mocked: Files = {}): Outcome {
  if (outcome.status !== "succeeded" || !attempt.job?.executor) return outcome;
  try {
    givenTo(attempt);
    const paths = (key: string, written: string): string[] =>
      [member(attempt.input, key) ?? []].flat().map((path) => demandInnerPath(inputText(path), written));
    const kept = [...paths("outputFiles", "output_files"), ...paths("saveAs", "save_as")];
    const isMocked = (path: string): boolean => Object.keys(mocked).some((other) => other.startsWith(`${path}/`));
    const usual = kept
      .filter((path) => !/[*?{[]/.test(path) && !isMocked(path))
      .map((path) => [path, referenceTo(path, "")]);
    return kept.length > 0 ? { ...outcome, files: { ...Object.fromEntries(usual), ...mocked } } : outcome;
  } catch (error) {
    return { status: "failed", error: (error as Error).message };
  }
}

/** Those that it was given and those that it kept. */
export function filesOf(attempt: Attempt | undefined): Files {
  return attempt?.status === "succeeded" ? { ...givenTo(attempt), ...attempt.files } : {};
}

export function compareFiles(expected: Files, found: Files): string[] {
  return Object.keys({ ...expected, ...found }).flatMap((path) => {
    const [wanted, got] = [expected[path], found[path]];
    if (wanted?.sha256 === got?.sha256) return [];
    return `${JSON.stringify(path)} ${!got ? "is missing" : wanted ? "has other content" : "was not expected"}`;
  });
}
