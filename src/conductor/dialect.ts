import type { Diagram } from "../catalog/diagram.ts";
import type {
  Dialect,
  InputChanges,
  Occasion,
  Reaction,
  Repository,
  Review,
  StartByName,
  Target,
} from "../catalog/dialect.ts";
import { guardedName } from "../catalog/guarded.ts";
import type { Call, Publication } from "../engine/events.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Attempt, Launch, Lock, Once, RunHead } from "../engine/run.ts";
import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from "../expressions/json.ts";
import { type Limits, NO_LIMITS } from "../expressions/limits.ts";
import { OverLimit, readJson, readJsonAtOnce } from "../expressions/read-json.ts";
import { loadSandbox } from "../expressions/sandbox.ts";
import { inSlices } from "../expressions/slices.ts";
import { summarize } from "../expressions/summarize.ts";
import { withLongTextsRead } from "../flow/values/inputs.ts";
import type { Delivery, Inherited } from "../runtime/definitions.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { RunSnapshot } from "../runtime/snapshot.ts";
import type { Needs } from "../service/needs.ts";
import { ScriptRunner } from "../tasks/script/script.ts";
import type { Trigger } from "../triggers/trigger.ts";
import { AnonymousAccess } from "./anonymous.ts";
import { bind, limitCopies, withTemplate } from "./bind.ts";
import { check, checkStart } from "./check.ts";
import { conductorDeployer } from "./deployer.ts";
import type { Notice } from "./events/actions.ts";
import type { SavedHandler } from "./events/handler.ts";
import { reactTo, receiveEvent } from "./events/receive.ts";
import type { Received } from "./events/received.ts";
import { EventTriggers } from "./events/triggers.ts";
import { API_TRIGGER, chosenCase, workflowDiagram, workflowNodeId } from "./graph/diagram.ts";
import { WorkflowGraph } from "./graph/workflow-graph.ts";
import { inputProblem } from "./json-schema.ts";
import { Listeners } from "./listeners/listeners.ts";
import { providerSecret } from "./llm/provider.ts";
import { javaText } from "./paths/java-text.ts";
import { compileValue, rootsIn } from "./paths/parameters.ts";
import { Registry } from "./registry.ts";
import { outputProblem } from "./report.ts";
import { workflowRepository } from "./repository.ts";
import { retryCommand, retryRisk } from "./retry-command.ts";
import { CONDUCTOR, type Extra, extraOf, quotesOf } from "./rows/extra.ts";
import type { Surroundings } from "./rows/node.ts";
import { Rows } from "./rows/rows.ts";
import { launchScheduled } from "./schedules/launch.ts";
import type { TaskDef, WorkflowDef } from "./schemas/definitions.ts";
import { readShape } from "./schemas/fields.ts";
import { readStartRequest, type StartRequest } from "./schemas/requests.ts";
import { workflowDefShape } from "./schemas/shapes.ts";
import { namesSecret } from "./secrets.ts";
import { queueName } from "./tasks/worker.ts";

/** So many are printed in slices. */
const MANY_TASKS = 500;
const ENV_PREFIX = "CONDUCTOR_ENV_";
const REPEATS: Record<NonNullable<StartRequest["idempotencyStrategy"]>, Once["again"]> = {
  RETURN_EXISTING: "reuse",
  FAIL: "refuse",
  FAIL_ON_RUNNING: "refuse-while-going",
};

/** Puts a bound definition where its runs will find it. */
export type Keeper = (def: WorkflowDef) => Promise<string>;

export class ConductorDialect implements Dialect {
  readonly name = CONDUCTOR;
  readonly retry = retryCommand;
  readonly retryRisk = retryRisk;
  readonly deployer = conductorDeployer(this);
  readonly workflows: Registry<WorkflowDef>;
  readonly repository: Repository;
  readonly taskDefs: Registry<TaskDef>;
  readonly handlers: Registry<SavedHandler>;
  readonly eventTriggers: EventTriggers;
  readonly anonymous: AnonymousAccess;
  /** Is told of what fails where no caller is waiting. A server puts its log here, in `default`. */
  warn = (message: string): void =>
    this.root === this ? console.warn(message) : this.root.warn(`In the namespace ${this.needs.namespace}: ${message}`);
  readonly surroundings: Surroundings;
  private readonly listeners: Listeners;
  /** Runs the conditions of event handlers, on threads that start on first use. */
  private runner: ScriptRunner | undefined;
  /** A registered definition is bound once for each state of the definitions, not once for each run. */
  private readonly bound = new WeakMap<WorkflowDef, { revision: number; definition: string }>();

  constructor(
    readonly needs: Needs,
    env: NodeJS.ProcessEnv,
    modules: ReadonlySet<string> = new Set(),
  ) {
    needs.secrets.addVariables(env, "CONDUCTOR_SECRET_");
    this.workflows = new Registry(needs, "workflow");
    this.taskDefs = new Registry(needs, "task");
    this.handlers = new Registry(needs, "handler");
    this.listeners = new Listeners(needs, (notice) => receiveEvent(this, notice, {}));
    this.repository = workflowRepository(this.workflows, this.handlers, needs.store);
    this.eventTriggers = new EventTriggers(needs, this.handlers);
    this.anonymous = new AnonymousAccess(needs, {
      workflow: this.workflows,
      task: this.taskDefs,
      handler: this.handlers,
    });
    const variables = Object.entries(env).filter(([name]) => name.startsWith(ENV_PREFIX));
    const own = Object.fromEntries(variables.map(([name, value = ""]) => [name.slice(ENV_PREFIX.length), value]));
    this.surroundings = {
      limits: needs.limits,
      modules,
      hasProvider(input) {
        const secret = providerSecret(input);
        return secret !== undefined && needs.secrets.has(secret);
      },
      get guarded() {
        return guardedName(needs.catalog);
      },
      get env() {
        return guardedName(needs.catalog) ? {} : own;
      },
      taskDef: (name) => this.taskDefs.get(name),
      workflow: (name, version) => this.workflows.get(name, version),
      lastPolledAt(taskType, domain) {
        const poll = needs.runs.pollers.last(queueName(taskType, domain));
        return poll && Math.min(poll.at + (poll.waitMs ?? 0), needs.clock.now());
      },
    };
  }

  async compile(text: string): Promise<WorkflowGraph> {
    await loadSandbox(this.needs.limits);
    const def = (await readJson(text, "The definition", NO_LIMITS)) as WorkflowDef;
    return new WorkflowGraph(def, this.surroundings, this.listeners);
  }

  draw(text: string): Diagram {
    return workflowDiagram(parseJson(text) as WorkflowDef);
  }

  nodeIdOf({ graph, run }: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt): string | undefined {
    return workflowNodeId(graph as WorkflowGraph, attempt, run);
  }

  readonly caseOf = chosenCase;
  readonly outputProblem = outputProblem;

  payloadsOf({ graph, run }: Pick<RunSnapshot, "graph" | "run">, attempt: Attempt): Pick<Attempt, "input" | "output"> {
    const rows = new Rows(graph, run);
    return { input: rows.input(attempt), output: rows.output(attempt) };
  }

  review(source: string): Promise<Review> {
    return check("draft", source, this.surroundings);
  }

  fire(trigger: Trigger, occasion: Occasion): Promise<Launch> {
    return launchScheduled(this, trigger, occasion);
  }

  react(trigger: Trigger, { facts }: Occasion): Promise<Reaction> {
    return reactTo(this, trigger, facts.message as Received);
  }

  receive(notice: JsonObject, inherited: Inherited): Promise<void> {
    return receiveEvent(this, notice as Notice, inherited);
  }

  publish(publication: Publication, delivery: Delivery): Promise<void> {
    return this.listeners.send(publication, delivery);
  }

  get conditions(): ScriptRunner {
    this.root.runner ??= new ScriptRunner(this.needs.limits);
    return this.root.runner;
  }

  /** That of `default`, whose threads and log serve every namespace. */
  private get root(): ConductorDialect {
    return this.needs.namespace === DEFAULT_NAMESPACE
      ? this
      : (this.needs.in().definitions.dialect(CONDUCTOR) as ConductorDialect);
  }

  async close(): Promise<void> {
    await this.runner?.close();
    await this.listeners.close();
  }

  /** A call's `extra` is the rest of a start request. */
  async launch({ flow, version, input, extra }: Call, keep?: Keeper): Promise<Launch> {
    await this.needs.catalog.refresh();
    const request = await checkStart({ ...(version && { version }), ...extra, name: flow, input }, this.surroundings);
    // Conductor checks no more than the shape of a definition that is written inside another.
    if (extra?.subWorkflowDefinition) request.workflowDef = readShape(workflowDefShape, extra.subWorkflowDefinition);
    // It may have come from a worker's output or a run's input, and not from an author.
    if (request.workflowDef && namesSecret(await this.bindText(request.workflowDef)))
      throw new Refusal("forbidden", `${flow} names a secret, so it must be registered and called by its name.`);
    const launch = await this.launchOf(request, keep);
    return { ...launch, extra: { ...launch.extra, ...(isObject(extra?.quotes) && extra.quotes) } };
  }

  async launchByName(start: StartByName, more?: Partial<StartRequest>): Promise<Launch> {
    const { flow, trigger, input, textInput, once } = await withLongTextsRead(start, this.needs.limits);
    if (trigger !== undefined) throw new Refusal("invalid", "A Conductor workflow has no triggers, so name none.");
    const given = textInput ? { ...input, ...inputFromText(textInput, this.needs.limits) } : (input ?? {});
    const request = { name: flow, input: given, idempotencyKey: once ?? null };
    return this.launchOf({ ...readStartRequest(request), ...more });
  }

  async launchAgain(head: RunHead, changes: InputChanges): Promise<Launch> {
    const [{ flow, input, priority }, { correlationId, taskToDomain, hasQuotedInput }] = [head, extraOf(head)];
    const start = { ...changes, flow, input: { ...input, ...changes.input } };
    const launch = await this.launchByName(start, { priority, correlationId, taskToDomain });
    return { ...launch, extra: { ...launch.extra, ...(hasQuotedInput && quotesOf(input, extraOf(head))) } };
  }

  /** The catalog must have been refreshed, before the request was read against it. */
  async launchOf(request: StartRequest, keep: Keeper = this.store.bind(this)): Promise<Launch> {
    const def = request.workflowDef ?? this.workflows.get(request.name, request.version);
    if (!def)
      throw new Refusal(
        "missing",
        `No such workflow defined. name=${request.name}, version=${request.version ?? null}`,
      );
    if (request.workflowDef) await this.anonymous.demandSavable(def);
    if (request.workflowDef) limitCopies(def, this.surroundings);
    const definition = await keep(def);
    const input = withTemplate(request.input, def.inputTemplate);
    const problem = await this.needs.runs.patiently(() => inputProblem(def, input, this.needs.limits));
    if (problem) throw new Refusal("invalid", problem);
    const { correlationId, taskToDomain, createdBy, idempotencyKey, idempotencyStrategy = "RETURN_EXISTING" } = request;
    const extra: Extra = { correlationId, taskToDomain, createdBy, idempotencyKey };
    const once = idempotencyKey ? { key: idempotencyKey, again: REPEATS[idempotencyStrategy] } : undefined;
    return {
      dialect: CONDUCTOR,
      definition,
      flow: def.name,
      flowVersion: def.version,
      trigger: API_TRIGGER,
      input,
      priority: request.priority,
      extra,
      once,
      lock: def.rateLimitConfig && (await this.needs.runs.patiently(() => this.lockOf(def, input, correlationId))),
    };
  }

  async target(name: string, version?: number): Promise<Target> {
    const { catalog, definitions, namespace } = this.needs;
    await catalog.refresh();
    const def = this.workflows.get(name, version);
    if (!def) throw new Refusal("missing", `No ${version ? `version ${version} of ` : ""}"${name}" is registered.`);
    const definition = await this.store(def);
    return {
      definition,
      flowVersion: def.version,
      graph: await definitions.graph({ namespace, dialect: CONDUCTOR, definition }),
    };
  }

  /** Runs of a workflow whose `rateLimitKey` resolves alike take turns. */
  private lockOf(def: WorkflowDef, input: JsonObject, correlationId: Json = null): Lock | undefined {
    const { name, version, rateLimitConfig } = def;
    if (!rateLimitConfig || rateLimitConfig.concurrentExecLimit <= 0) return undefined;
    const roots = rootsIn({ workflow: { input, correlationId, workflowType: name, version } }, this.needs.limits);
    let key: Json;
    try {
      key = compileValue(rateLimitConfig.rateLimitKey ?? "")(roots);
    } catch (error) {
      throw error instanceof RangeError ? new Refusal("invalid", `rateLimitKey: ${error.message}`) : error;
    }
    return {
      name: `conductor workflow ${JSON.stringify([name, javaText(key)])}`,
      slots: rateLimitConfig.concurrentExecLimit,
      refusesWaiting: rateLimitConfig.policy === "REJECT",
    };
  }

  async store(def: WorkflowDef): Promise<string> {
    const revision = this.needs.catalog.revisionOf(this.workflows.kind, this.taskDefs.kind);
    const known = this.bound.get(def);
    if (known?.revision === revision && this.needs.definitions.isHeld(known.definition)) return known.definition;
    const definition = await this.needs.definitions.add(await this.bindText(def));
    this.bound.set(def, { revision, definition });
    return definition;
  }

  async bindText(def: WorkflowDef): Promise<string> {
    const bound = bind(def, this.surroundings);
    if (bound.tasks.length >= MANY_TASKS) await inSlices(summarize(bound.tasks as Json[]));
    return stringifyJson(bound);
  }
}

/** A definition declares no types, so a value that is JSON is read as that, and any other as text. */
export function inputFromText(texts: Record<string, string> | undefined, limits: Limits): JsonObject {
  const read = (name: string, text: string): Json => {
    try {
      return readJsonAtOnce(text, `The input "${name}"`, limits);
    } catch (error) {
      if (error instanceof OverLimit) throw new Refusal("invalid", error.message);
      return text;
    }
  };
  return Object.fromEntries(Object.entries(texts ?? {}).map(([name, text]) => [name, read(name, text)]));
}
