import { basename, dirname, parse } from "node:path";
import type { Limits } from "../../expressions/limits.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { type CheckedFlow, checkFlow } from "../compile/checked.ts";
import type { Flow } from "../compile/load.ts";
import { listFlowFiles, readFlowFile } from "./flow-files.ts";

/** Finds the flows that a file calls in its own folder. Each file is read once, so an edit does not reach a run. */
export class Neighbours {
  private readonly loaded = new Map<string, Promise<CheckedFlow>>();

  constructor(
    private readonly first: CheckedFlow,
    private readonly limits: Limits,
  ) {}

  /** Finds all that are called by a fixed name, so that a broken one stops the run before it begins. */
  async findAllCalled({ mayBeMissing = false } = {}): Promise<Flow[]> {
    const [names, called] = [new Set(this.first.flow.calls), [] as Flow[]];
    for (const name of names) {
      const found = await this.find(name).catch((error: unknown) => {
        if (!(mayBeMissing && error instanceof Refusal && error.code === "missing")) throw error;
      });
      if (found) called.push(found.flow);
      for (const next of found?.flow.calls ?? []) names.add(next);
    }
    return called;
  }

  /** By the flow's name, as a server would, or else by its file's. */
  async find(name: string): Promise<CheckedFlow> {
    if (name === this.first.flow.name) return this.first;
    if (name.includes("/"))
      throw new Refusal(
        "missing",
        `"${name}" is in another namespace, so only a server can call it. A test can mock it.`,
      );
    const files = await listFlowFiles(dirname(this.first.file));
    const namesake = files.find((file) => parse(file).name === name || basename(file) === name);
    const likely = namesake === undefined ? undefined : await this.load(namesake).catch(() => undefined);
    if (likely?.flow.name === name) return likely;

    const matches: CheckedFlow[] = [];
    const broken: string[] = [];
    for (const file of files) {
      const checked = await this.load(file).catch(() => void broken.push(file));
      if (checked?.flow.name === name) matches.push(checked);
    }
    const [only, second] = matches;
    if (only && second) throw new Refusal("invalid", `${only.file} and ${second.file} both hold the flow "${name}".`);
    if (only) return only;
    if (namesake !== undefined) return this.load(namesake);
    const hint = broken.length > 0 ? ` It may be in a file that has mistakes: ${broken.join(", ")}.` : "";
    throw new Refusal("missing", `There is no flow "${name}" beside ${this.first.file}.${hint}`);
  }

  private load(file: string): Promise<CheckedFlow> {
    const loading =
      this.loaded.get(file) ?? readFlowFile(file, this.limits).then((read) => checkFlow(read, this.limits));
    this.loaded.set(file, loading);
    return loading;
  }
}
