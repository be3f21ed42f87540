import { basename } from "node:path";
import { type Grant, reaches } from "../access/principal.ts";
import { enrolledAgents } from "../catalog/agents.ts";
import type { CatalogEditor } from "../catalog/catalog.ts";
import type { Diagram } from "../catalog/diagram.ts";
import type { Dialect, InputChanges, Occasion, Repository, StartByName, Target } from "../catalog/dialect.ts";
import { hasNamespace } from "../catalog/namespaces.ts";
import { leaveSet } from "../catalog/sets.ts";
import type { Draft } from "../catalog/submissions.ts";
import type { Call } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { Attempt, Launch, RunHead } from "../engine/run.ts";
import { type JsonObject, parseJson, stringifyJson } from "../expressions/json.ts";
import { loadSandbox } from "../expressions/sandbox.ts";
import { advice } from "../expressions/suggest.ts";
import type { Change as RunChange } from "../runtime/change.ts";
import type { Inherited } from "../runtime/definitions.ts";
import { digestOf } from "../runtime/digest.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Needs } from "../service/needs.ts";
import type { RuleExpression } from "../triggers/rules.ts";
import type { Trigger } from "../triggers/trigger.ts";
import { alertPassedBy, type Delivery, deliveryLaunch } from "./alerts/delivery.ts";
import { alerting } from "./alerts/raising.ts";
import { loadIfSmall, loadInBackground } from "./background/load.ts";
import { cachesOf, type FlowCaches } from "./caches.ts";
import type { DeclaredFlow, FlowSource } from "./compile/checked.ts";
import type { Declarations, Flow } from "./compile/load.ts";
import type { EvaluateRule } from "./compile/trigger-rules.ts";
import { excuseCommand, retryCommand } from "./control/orders.ts";
import { retryRisk } from "./control/retry-risk.ts";
import { flowDiagram } from "./diagram.ts";
import { type FlowTriggers, type Notice, signalChange } from "./flow-triggers.ts";
import { carriedTo } from "./migration/target.ts";
import { isFlowGraph } from "./model.ts";
import { flowRepository } from "./repository.ts";
import { prepareStart, type Start, type StartRequest, seenByTrigger, Unconfirmed } from "./start.ts";
import { describeFiles, keepFiles } from "./stored-files.ts";
import { fullNames } from "./task-names.ts";
import { type Fired, firedOf } from "./values/fired.ts";
import { withLongTextsRead } from "./values/inputs.ts";
import { isSecretRun } from "./values/secret-output.ts";
import { LOCAL_SETTINGS, settingsFor, settingsOf } from "./values/settings.ts";
import { LOCAL_STARTER } from "./verbs/approval.ts";

export const FLOW = "flow";
/** A shorter entry of the catalog is parsed in no time. */
const LONG_ENTRY = 8 * 1024;

/** One version in the catalog. A retired one keeps its number, so that no number ever means two texts. */
export interface SavedFlow extends Declarations {
  version: number;
  definition: string;
  file: string;
  folder?: string;
  root?: string;
  retired?: boolean;
  /** It was retired by a person, and not for a file that may be back in a moment. */
  isDeleted?: boolean;
}

/** The flow that a text was made from. Its disabled triggers stay so, whatever they are called now. */
export interface Origin {
  flow: string;
  /** The text takes its place: its triggers keep all their state, and under another name that flow is deleted. */
  isEdit?: boolean;
  /** Which must be its latest. */
  version?: number;
}

export interface Change extends DeclaredFlow {
  /** Which must be the latest version, or 0 if there is none. */
  replaces?: number;
  /** The version that it is a copy of, for the audit. */
  restores?: number;
  origin?: Origin;
}

type Origins = ReadonlyMap<string | undefined, Origin>;
type FlowDraft = Omit<SavedFlow, "version"> & { origin?: Origin };

/** With `submission`, it waits for approval, and `version` is the one that runs. */
export type SaveResult = SavedFlow & { changed: boolean; submission?: string };

export function launchOf({ name, version, definition }: SavedFlow, start: Start): Launch {
  return { dialect: FLOW, definition, flow: name, flowVersion: version, ...start };
}

/** Keeps flows in the catalog, and starts the ones that tasks call. */
export class FlowDialect implements Dialect {
  readonly name = FLOW;
  readonly retry = retryCommand;
  readonly excuse = excuseCommand;
  readonly retryRisk = retryRisk;
  readonly repository: Repository;
  /** Set on a server. Without it, no trigger fires by itself. */
  triggers: FlowTriggers | undefined;
  /** Set on a server that follows a folder. */
  followed: { root: string; fileOf(name: string): string | undefined } | undefined;
  private readonly caches: FlowCaches;

  /** With `findCalled`, a call gets the flow that it finds instead of the catalog's. */
  constructor(
    private readonly needs: Needs,
    private readonly findCalled?: (name: string) => Promise<DeclaredFlow>,
  ) {
    this.caches = cachesOf(needs.server);
    this.repository = flowRepository(needs, FLOW);
    needs.submissions.kinds.set(FLOW, {
      enact: (editor, submission) => this.enact(editor, draftOf(submission), submission.by),
      enacted: () => this.triggers?.wake(),
      texts: async (draft) => {
        const renamed = renamedBy(draftOf(draft));
        const note = renamed ? `# It takes the place of the flow ${renamed.flow}, which is then deleted\n` : "";
        const latest = this.current(renamed?.flow ?? draft.name);
        const [before, after] = [latest && (await this.sourceOf(latest)), await this.sourceOf(draftOf(draft))];
        return {
          current: before ? await this.textOf(before, after) : "",
          submitted: note + (await this.textOf(after, before)),
        };
      },
    });
  }

  async compile(text: string): Promise<Graph> {
    const flow = await this.loadToPlay(text);
    // With `flow` in it, a start finds the flow for as long as any run has the graph.
    const graph = { ...flow.graph, flow, bytes: flow.bytes, hosts: () => enrolledAgents(this.needs.catalog) };
    return this.triggers?.telling(alerting(graph, flow.alerts), flow) ?? graph;
  }

  /** Takes a text in its stored form, which need not be stored. */
  async loadToPlay(text: string): Promise<Flow> {
    const flow = await this.load(digestOf(text), text);
    if (flow.needsSandbox) await loadSandbox(this.needs.limits);
    return flow;
  }

  /** A submission's stored text, and the flow of another name whose place it would take. */
  submitted(submission: Draft): { definition: string; replaced?: string } {
    const draft = draftOf(submission);
    return { definition: draft.definition, replaced: renamedBy(draft)?.flow };
  }

  isQuickToCompile(text: string): boolean {
    const definition = digestOf(text);
    const flow = this.caches.loaded.get(definition) ?? loadIfSmall(text, this.needs.limits);
    if (flow) this.caches.loaded.set(definition, flow, flow.bytes);
    return flow !== undefined;
  }

  async draw(text: string): Promise<Diagram> {
    return flowDiagram(await this.load(digestOf(text), text));
  }

  nodeIdOf({ graph, run }: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt): string | undefined {
    return isFlowGraph(graph) ? fullNames(graph).get(graph.taskOf(attempt, run)) : undefined;
  }

  fire(trigger: Trigger, occasion: Occasion): Promise<Launch> {
    if (!this.triggers) throw new Error("Only a server fires triggers");
    return this.triggers.launchFor(trigger, occasion);
  }

  async evaluate({ owner, name }: Trigger, rule: RuleExpression, facts: JsonObject): Promise<ReturnType<EvaluateRule>> {
    const { limits, clock, catalog, runs } = this.needs;
    const flow = await this.load((await this.find(owner)).definition);
    if (flow.needsSandbox) await loadSandbox(limits);
    const nowMs = clock.now();
    const seen = seenByTrigger(flow, name, { facts }, settingsFor(owner, flow.settings, settingsOf(catalog)), nowMs);
    return runs.patiently(() => flow.triggers[name]?.evaluate?.(rule, seen, nowMs));
  }

  signal(trigger: Trigger, name: string, occasion: Occasion): RunChange {
    return signalChange(trigger, name, occasion, this.needs.clock.now());
  }

  async receive(notice: JsonObject, inherited: Inherited): Promise<void> {
    await this.triggers?.receive(notice as Notice, inherited);
  }

  async launch(call: Call): Promise<Launch> {
    if (call.extra?.delivery) return deliveryLaunch(this.needs, FLOW, call.extra.delivery as Delivery);
    if (call.across && !this.findCalled) return this.launchAcross(call, call.across);
    const saved = this.findCalled ? await this.draft(await this.findCalled(call.flow)) : await this.find(call.flow);
    return { ...(await this.launchSaved(saved, call, "workflow")), extra: call.extra, alertOf: alertPassedBy(call) };
  }

  /** One refusal serves for all that the caller has not been told of, so it learns nothing of what exists. */
  private async launchAcross(call: Call, { from, to }: NonNullable<Call["across"]>): Promise<Launch> {
    const { catalog } = this.needs;
    const name = call.flow;
    await catalog.refresh();
    const flows = hasNamespace(catalog, to) ? (this.needs.in(to).definitions.dialect(FLOW) as FlowDialect) : undefined;
    const saved = flows?.current(name.slice(to.length + 1));
    const [trigger, second] = Object.entries(saved?.triggers ?? {}).flatMap(([key, each]) =>
      each.from?.includes(from) && key === (call.trigger ?? key) ? key : [],
    );
    if (!flows || !saved || trigger === undefined) {
      const fix = `Check the name, or ask its owners for a trigger with "workflow: { from: [${from}] }".`;
      throw new Refusal("missing", `There is no flow "${name}" that the namespace ${from} may call so. ${fix}`);
    }
    if (second) throw new Refusal("invalid", `Name a trigger of "${name}", such as ${trigger} or ${second}.`);
    // A caller may not hide a run from its owners. It would also get only *** back.
    const { secret: _, ...extra } = call.extra ?? {};
    return { ...(await flows.launchSaved(saved, { ...call, trigger }, "workflow")), extra, namespace: to };
  }

  async launchByName(request: StartByName & StartRequest): Promise<Launch> {
    const saved = this.current(request.flow) ?? (await this.find(request.flow, request.asker));
    const launch = await this.launchSaved(saved, request, "manual");
    if (saved.triggers[launch.trigger]?.confirm && !request.confirmed) throw new Unconfirmed(launch.trigger);
    return launch;
  }

  async launchAgain(head: RunHead, changes: InputChanges): Promise<Launch> {
    const { flow, trigger, createdAt } = head;
    const { inputs } = await this.find(flow);
    const kept = Object.entries(head.input).filter(([name]) => Object.hasOwn(inputs, name));
    const [gone] =
      Object.entries(head.input).find(([name, value]) => value !== null && !Object.hasOwn(inputs, name)) ?? [];
    // If it was renamed, the new run would go ahead with a default in its place.
    if (gone !== undefined && !changes.confirmed) {
      const fix = 'To rerun without it, add --yes, or send "confirmed": true.';
      throw new Refusal("conflict", `"${flow}" no longer has the input "${gone}". ${fix}`);
    }
    const input = { ...Object.fromEntries(kept), ...changes.input };
    const { dueAt = createdAt, firstDate = await this.triggers?.dateOfFamily(head.lineage) } = firedOf(head);
    const fired: Fired = { ...firedOf(head), dueAt, firstDate };
    const launch = await this.launchByName({ ...changes, flow, trigger, input, fired });
    return { ...launch, extra: { ...launch.extra, fired, ...(isSecretRun(head) && { secret: true }) } };
  }

  async launchLatest(name: string, request: StartRequest): Promise<Launch> {
    return this.launchSaved(await this.find(name), request, "manual");
  }

  async launchSaved(saved: SavedFlow, request: StartRequest, kind: string): Promise<Launch> {
    const { limits, clock } = this.needs;
    const flow = await this.load(saved.definition);
    if (flow.needsSandbox) await loadSandbox(limits);
    const read = request.textInput ? await withLongTextsRead(request, limits, flow) : request;
    this.demandKey(flow);
    const settings = this.findCalled ? LOCAL_SETTINGS : settingsOf(this.needs.catalog);
    return launchOf(saved, prepareStart(flow, read, kind, limits, settings, clock.now()));
  }

  async target(name: string, version?: number): Promise<Target> {
    const { catalog, definitions, namespace } = this.needs;
    const saved = await (version === undefined ? this.find(name) : this.findVersion(name, version));
    const { definition, version: flowVersion } = saved;
    const flow = await this.load(definition);
    this.demandKey(flow);
    const graph = await definitions.graph({ namespace, dialect: FLOW, definition });
    const carry: Target["carry"] = (live, matching) => carriedTo(flow, settingsOf(catalog), live, matching);
    return { definition, flowVersion, graph, carry };
  }

  /** It would find out only as it came to store a secret output, with the work done. */
  demandKey({ name, hasSecretTasks }: Flow): void {
    if (hasSecretTasks && this.needs.store.keyring.keys.size === 0)
      throw new Refusal("conflict", `"${name}" has a task with "secret: true", which needs a --secrets-key.`);
  }

  /** The latest version. If there is none, the refusal names only flows that the `asker` reaches. */
  async find(name: string, asker: Pick<Grant, "flows"> = {}): Promise<SavedFlow> {
    await this.needs.catalog.refresh();
    const saved = this.current(name);
    if (saved) return saved;
    const names = (await this.list()).map((flow) => flow.name).filter((each) => reaches(asker, "flows", each));
    const hint = names.length > 0 ? advice(name, names) : "None has been applied.";
    throw new Refusal("missing", `There is no flow ${JSON.stringify(name)}. ${hint}`);
  }

  /** The flow may have been deleted. */
  async findVersion(name: string, version: number): Promise<SavedFlow> {
    await this.needs.catalog.refresh();
    const entry = this.needs.catalog.get(FLOW, name, version);
    if (entry) return parseJson(entry.body) as unknown as SavedFlow;
    const latest = this.latest(name) ?? (await this.find(name));
    throw new Refusal("missing", `"${name}" has no version ${version}. Its latest is ${latest.version}.`);
  }

  /** As the catalog stands. */
  current(name: string): SavedFlow | undefined {
    const saved = this.latest(name);
    return saved?.retired ? undefined : saved;
  }

  /** Goes up when any flow is saved or deleted. */
  get revision(): number {
    return this.needs.catalog.revisionOf(FLOW);
  }

  has(name: string): boolean {
    return this.current(name) !== undefined;
  }

  async sourceOf({ definition }: Pick<SavedFlow, "definition">): Promise<FlowSource> {
    return JSON.parse(await this.needs.definitions.text(definition));
  }

  /** Whether it calls a flow by this fixed name. */
  async calls({ definition }: SavedFlow, name: string): Promise<boolean> {
    const text = await this.needs.definitions.text(definition);
    return text.includes(name) && (await this.load(definition, text)).calls.includes(name);
  }

  /** The latest version of each flow, or of each that is deleted. `charge` is first told the length of each. */
  async list({
    areDeleted = false,
    charge,
  }: { areDeleted?: boolean } & Pick<Needs, "charge"> = {}): Promise<SavedFlow[]> {
    const { catalog } = this.needs;
    await catalog.refresh();
    const names = catalog.names(FLOW);
    for (const name of names) charge?.(catalog.get(FLOW, name)?.body.length ?? 0);
    return names.flatMap((name) => this.latest(name) ?? []).filter(({ retired }) => Boolean(retired) === areDeleted);
  }

  /** The flows whose entries have this text, as the catalog stands. It spares reading the others. */
  mentioning(text: string): SavedFlow[] {
    const { catalog } = this.needs;
    const names = catalog.names(FLOW).filter((name) => catalog.get(FLOW, name)?.body.includes(text));
    return names.flatMap((name) => this.current(name) ?? []);
  }

  /** Saves all of them or none. A flow gets a new version only if its definition changed. */
  async save(flows: Change[], by: string = LOCAL_STARTER): Promise<SaveResult[]> {
    const results = await this.needs.catalog.edit(await this.prepareSave(flows, by));
    this.triggers?.wake();
    return results;
  }

  /** Gives what saves them within an edit of the catalog, which may yet tell it their origins, by name. */
  async prepareSave(flows: Change[], by: string): Promise<(editor: CatalogEditor, origins?: Origins) => SaveResult[]> {
    refuseNamesakes(flows);
    const { submissions, definitions } = this.needs;
    const drafts: [Change, FlowDraft][] = [];
    for (const change of flows) drafts.push([change, { ...(await this.addDefinition(change)), origin: change.origin }]);
    const texts = new Map(drafts.map(([change, { definition }]) => [definition, change]));
    return (editor, origins) => {
      for (const [id, change] of texts)
        editor.also((transaction) => definitions.hold(transaction, id, storedText(change)));
      return drafts.map(([{ replaces, restores }, given]): SaveResult => {
        const draft = { ...given, origin: origins?.get(given.name) ?? given.origin };
        const [{ name }, renamed] = [draft, renamedBy(draft)];
        this.demandVersion(name, replaces);
        const isNew = !this.isStored(draft) || renamed !== undefined;
        const changed = isNew || !this.has(name);
        // One whose file was away for a while has been approved already.
        if (isNew && submissions.isRequired) {
          if (renamed) this.deletable(renamed.flow, renamed.version);
          const submission = submissions.submit(editor, { kind: FLOW, name, body: stringifyJson(draft) }, by);
          return { ...draft, version: this.current(name)?.version ?? 0, changed, submission };
        }
        submissions.withdraw(editor, { kind: FLOW, name }, by);
        const saved = this.enact(editor, draft, by);
        const [action, source] = restores ? ["flow.restore", `, from version ${restores}`] : ["flow.save", ""];
        if (changed) editor.audit({ by, action, target: name, detail: `Version ${saved.version}${source}` });
        return { ...saved, changed };
      });
    };
  }

  async saveOne(change: Change, by: string): Promise<SaveResult> {
    return (await this.save([change], by))[0] as SaveResult;
  }

  /** Stores a flow for its own runs alone. It is version 0, unless it is the current one. */
  async draft(checked: DeclaredFlow): Promise<SavedFlow> {
    const draft = await this.addDefinition(checked);
    const current = this.latest(draft.name);
    return { ...draft, version: current?.definition === draft.definition ? current.version : 0 };
  }

  private async addDefinition(checked: DeclaredFlow): Promise<FlowDraft> {
    const { file: path, folder, root, flow } = checked;
    const file = basename(path);
    const { name, description, inputs, triggers, alerts, settings } = flow;
    const definition = await this.needs.definitions.add(storedText(checked));
    await keepFiles(this.needs, checked, definition);
    if ("graph" in flow) this.caches.loaded.set(definition, flow, flow.bytes);
    else if (checked.packed) this.caches.packed.set(definition, checked.packed);
    return { name, description, inputs, triggers, alerts, settings, definition, file, folder, root };
  }

  private isStored({ name, definition }: FlowDraft): boolean {
    const before = this.latest(name);
    return before?.definition === definition && !before.isDeleted;
  }

  private enact(editor: CatalogEditor, change: FlowDraft, by: string): SavedFlow {
    const [{ origin, ...draft }, renamed] = [change, renamedBy(change)];
    const [before, isSame] = [this.latest(draft.name), this.isStored(draft)];
    const saved = { ...draft, version: (before?.version ?? 0) + Number(!isSame) };
    if (!isSame || before?.retired) put(editor, saved);
    this.triggers?.declare(editor, saved, origin);
    if (renamed) this.remove(editor, this.deletable(renamed.flow, renamed.version), by, `Renamed to ${draft.name}`);
    return saved;
  }

  /** All that decides what it does: its source, where it runs, its calendars' days, and how its files differ. */
  private async textOf(source: FlowSource, other?: FlowSource): Promise<string> {
    return sourceWithSurroundings(source) + (await describeFiles(this.needs, source.files, other?.files));
  }

  /** No new run starts from it. Those under way keep their definition. */
  retire(saved: SavedFlow, by: string): Promise<void> {
    return this.needs.catalog.edit((editor) => this.remove(editor, saved, by));
  }

  /** Retires it for a person, who may say which version they saw. Gives the version that it had. */
  delete(name: string, by: string, version?: number): Promise<number> {
    return this.needs.catalog.edit((editor) => this.deleteWithin(editor, name, by, version));
  }

  deleteWithin(editor: CatalogEditor, name: string, by: string, version?: number): number {
    const saved = this.deletable(name, version);
    this.remove(editor, saved, by, `Version ${saved.version}`);
    return saved.version;
  }

  private deletable(name: string, version: number | undefined): SavedFlow {
    const [saved, file] = [this.current(name), this.followed?.fileOf(name)];
    this.demandVersion(name, version);
    if (!saved) throw changedMeanwhile(name);
    if (file === undefined) return { ...saved, isDeleted: true };
    const fix = "Delete or change that file instead.";
    throw new Refusal("conflict", `The server loads "${name}" from ${basename(file)}, so it would come back. ${fix}`);
  }

  private remove(editor: CatalogEditor, saved: SavedFlow, by: string, detail?: string): void {
    this.needs.submissions.withdraw(editor, { kind: FLOW, name: saved.name });
    leaveSet(this.needs.catalog, editor, { kind: FLOW, name: saved.name });
    editor.audit({ by, action: "flow.delete", target: saved.name, detail });
    put(editor, { ...saved, retired: true });
    this.triggers?.declare(editor, { ...saved, retired: true });
  }

  private demandVersion(name: string, version: number | undefined): void {
    if (version !== undefined && version !== (this.current(name)?.version ?? 0)) throw changedMeanwhile(name);
  }

  private latest(name: string): SavedFlow | undefined {
    const entry = this.needs.catalog.get(FLOW, name);
    if (!entry) return undefined;
    const saved = (this.caches.parsed.get(entry) ?? parseJson(entry.body)) as SavedFlow;
    if (entry.body.length > LONG_ENTRY) this.caches.parsed.set(entry, saved);
    return saved;
  }

  async load(definition: string, known?: string): Promise<Flow> {
    const flow = this.caches.loaded.get(definition) ?? this.caches.loaded.pending(definition);
    if (flow) return flow;
    const text = known ?? (await this.needs.definitions.text(definition));
    const packed = this.caches.packed.get(definition);
    this.caches.packed.delete(definition);
    return this.caches.loaded.make(
      definition,
      () => loadInBackground(text, this.needs.limits, packed),
      ({ bytes }) => bytes,
    );
  }
}

function draftOf({ body }: Draft): FlowDraft {
  return parseJson(body) as unknown as FlowDraft;
}

function renamedBy({ name, origin }: FlowDraft): Origin | undefined {
  return origin?.isEdit && origin.flow !== name ? origin : undefined;
}

function changedMeanwhile(name: string): Refusal {
  return new Refusal("conflict", `Someone else has saved or deleted "${name}" meanwhile.`);
}

/** Its text, with where it runs and its calendars' days. */
export function sourceWithSurroundings({ source, folder, release, calendars = {} }: FlowSource): string {
  const days = Object.entries(calendars).flatMap(([file, dates]) => dates.map((date) => `# ${file} has ${date}\n`));
  const where = [folder && `# In ${folder}\n`, release && `# ${release.link} leads to ${release.target}\n`];
  return [...where, source.replace(/\n?$/, "\n"), ...days].join("");
}

export function storedText({ source, file, folder, calendars, release: link, root, files }: DeclaredFlow): string {
  // A flow with its own files needs nothing of a release, and is unchanged when a link is repointed.
  const [release, listed] = files?.length ? [undefined, files] : [link, undefined];
  return JSON.stringify({
    source,
    file: basename(file),
    folder,
    calendars,
    release,
    root,
    files: listed,
  } satisfies FlowSource);
}

function put(editor: CatalogEditor, saved: SavedFlow): void {
  editor.put({
    kind: FLOW,
    name: saved.name,
    version: saved.version,
    body: stringifyJson(saved),
    savedAt: editor.nowMs,
  });
}

export function refuseNamesakes(flows: DeclaredFlow[]): void {
  const files = new Map<string, string>();
  for (const { file, flow } of flows) {
    const other = files.get(flow.name);
    if (other !== undefined) throw new Refusal("invalid", `${other} and ${file} both hold the flow "${flow.name}".`);
    files.set(flow.name, file);
  }
}

export type FlowNeeds = Needs & { flows: FlowDialect };
