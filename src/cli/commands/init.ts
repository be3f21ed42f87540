import { lstatSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import { normalizeText } from "../../flow/read/problem.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { table } from "../format.ts";
import { print, printJson, printNote } from "../output.ts";
import { pathWord } from "../shell-word.ts";
import { SCHEMA, SCHEMA_COPY, STARTER_FLOW, STARTER_TEST } from "../starter.ts";

const FOLDER = /(^|\/)\.{0,2}$/;

export async function init(given = ".", { json }: { json?: boolean }): Promise<void> {
  const stem = FOLDER.test(given) ? join(given, "hello") : given.replace(/\.ya?ml$/i, "");
  const name = stem.slice(stem.lastIndexOf("/") + 1);
  if (!FLOW_NAME.test(name)) throw new Refusal("invalid", `${JSON.stringify(name)} is not ${FLOW_NAME_RULE}.`);
  if (/^\.|\.test$/i.test(name))
    throw new Refusal("invalid", 'A file whose name begins with "." or ends in ".test" is not loaded as a flow.');
  const [flow, test, schema] = [`${stem}.yaml`, `${stem}.test.yaml`, join(dirname(stem), SCHEMA_COPY)];
  const taken = [flow, test, `${stem}.yml`].find(isTaken);
  if (taken) throw new Refusal("invalid", `${taken} exists already. Give another name, as in "baton init other".`);

  const files = new Map([
    [flow, STARTER_FLOW],
    [test, STARTER_TEST],
  ]);
  const schemaText = await readFile(SCHEMA, "utf8");
  if (!isTaken(schema)) files.set(schema, schemaText);
  else if (normalizeText(await readFile(schema, "utf8")) !== schemaText)
    printNote(`${schema} is kept, but is not this version's. To renew it: cp ${pathWord(SCHEMA)} ${pathWord(schema)}`);
  await mkdir(dirname(stem), { recursive: true });
  for (const [file, text] of files) await writeFile(file, text, { flag: "wx" });

  const written = [...files.keys()];
  if (json) printJson({ flow: name, written });
  else print(`Wrote ${written.join(", ")}. Next:\n${nextCommands(flow)}`);
}

/** A link that leads nowhere counts too. */
function isTaken(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function nextCommands(flow: string): string {
  return table([
    ["", `baton run ${pathWord(flow)}`, "# run it here and now"],
    ["", `baton test ${pathWord(flow)}`, "# play its test cases"],
    ["", `baton check ${pathWord(flow)}`, "# find mistakes after an edit"],
    ["", `baton serve --flows ${pathWord(dirname(flow))}`, "# keep its runs, and fire its triggers"],
  ]);
}
