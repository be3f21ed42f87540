import { createReadStream, existsSync } from "node:fs";
import { basename } from "node:path";
import { isObject, type JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import { OverLimit, readJson } from "../expressions/read-json.ts";
import { readText, whyUnreadable } from "../flow/files/flow-files.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Bytes, Content } from "../store/blobs/content.ts";

export interface InputOptions {
  input?: Record<string, string>;
  inputFile?: string[];
}

/** Where both have a name, the text counts. It is read by its input's type. */
export interface GivenInput {
  input?: JsonObject;
  textInput?: Record<string, string>;
}

/** Merges the files in their order, and `--input` over them. `keep` is given each file that is passed as NAME=PATH. */
export async function readInput(
  { input: typed, inputFile = [] }: InputOptions,
  limits: Limits,
  keep: (open: () => Bytes) => Promise<Content>,
): Promise<GivenInput> {
  let given: GivenInput = {};
  for (const file of inputFile) {
    const [, name, path] = (!existsSync(file) && /^([^=/]+)=(.+)$/s.exec(file)) || [];
    const read: GivenInput =
      name && path
        ? { input: { [name]: { name: basename(path), ...(await keep(() => bytesOf(path))) } } }
        : await readWhole(file, limits);
    const { input = {}, textInput } = read;
    const earlier = Object.entries(given.textInput ?? {}).filter(([name]) => !Object.hasOwn(input, name));
    given = { input: { ...given.input, ...input }, textInput: { ...Object.fromEntries(earlier), ...textInput } };
  }
  return typed ? { ...given, textInput: { ...given.textInput, ...typed } } : given;
}

async function* bytesOf(path: string): Bytes {
  try {
    yield* createReadStream(path);
  } catch (error) {
    throw new Refusal("invalid", whyUnreadable(path, error));
  }
}

async function readWhole(file: string, limits: Limits): Promise<GivenInput> {
  const name = file === "-" ? "stdin" : file;
  const text = await readText(name, limits, file === "-" ? 0 : undefined);
  const json = await readJson(text, name, limits).catch((error: Error) => {
    if (error instanceof OverLimit) throw new Refusal("invalid", error.message);
    if (/\.json$/i.test(name)) throw new Refusal("invalid", `${name} is not JSON: ${error.message}`);
    return undefined;
  });
  const { input, textInput } = json === undefined ? await readYaml(name, text, limits) : { input: json, textInput: {} };
  if (isObject(input)) return { input, textInput };
  throw new Refusal("invalid", `${name} must hold one map from the inputs' names to their values.`);
}

async function readYaml(name: string, text: string, limits: Limits) {
  const [{ readDocument }, { Source }, { formatProblems }] = await Promise.all([
    import("../flow/read/document.ts"),
    import("../flow/read/source.ts"),
    import("../flow/read/problem.ts"),
  ]);
  const source = new Source(name, text);
  const root = readDocument(source, limits);
  // These two are worded for flows.
  const problems = source.problems.filter(({ code }) => code !== "yaml.empty" && code !== "yaml.documents");
  if (problems.length > 0) throw new Refusal("invalid", formatProblems(problems, text));
  // Only its input's type tells whether 01234 is a number or a postcode.
  const digits = root
    ?.pairs()
    .filter(([, field]) => typeof field.value !== "string" && /^\d+(\.\d+)?$/.test(field.text));
  const textInput = Object.fromEntries(digits?.map(([key, field]) => [key, field.text]) ?? []);
  return { input: source.problems.length > 0 ? undefined : root?.value, textInput };
}
