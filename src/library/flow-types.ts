// The types that follow what `baton types` prints. Without that, they take any name and any input.
import type { Json, JsonObject } from "./shapes.ts";
import type { Run, StartOptions, Worker, WorkFunction, WorkOptions } from "./types.ts";

/** The output of `baton types` adds `flows` and `queues` to it. */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be added to
export interface Register {}

type Flows = Register extends { flows: infer Declared } ? Declared : never;
type Queues = Register extends { queues: infer Declared } ? Declared : never;
type IfDeclared<With, Without> = Register extends { flows: unknown } ? With : Without;
type Part<Of, Key> = Key extends keyof Of ? Of[Key] : never;
type InputAmong<Entry, Name> = Entry extends { name: infer Names; input: infer Input }
  ? Name extends Names
    ? Input
    : never
  : never;
type NameAmong<Entry> = Entry extends { name: infer Names extends string } ? Names : never;
type TriggersOf<Name> = Part<Part<Flows, Name>, "triggers">;
/** Keeps the compiler from working it out of an argument. */
type Stated<T> = [T][T extends unknown ? 0 : never];

export type FlowName = IfDeclared<keyof Flows & string, string>;
export type TriggerName<Name extends FlowName> = IfDeclared<keyof TriggersOf<Name> & string, string>;
export type QueueName = IfDeclared<NameAmong<Queues>, string>;
export type FlowInputs<Name extends FlowName> = IfDeclared<Part<Part<Flows, Name>, "inputs">, object>;
export type FlowOutputs<Name extends FlowName> = IfDeclared<Part<Part<Flows, Name>, "outputs">, Json>;
/** What any of the tasks on that queue may give a worker. */
export type TaskInput<Name extends QueueName> = IfDeclared<InputAmong<Queues, Name>, JsonObject>;

/** Text like any other. Its type tells `wait` and `get` what the run's outputs are. */
export type RunId<Output> = string & { readonly outputType?: Output };
type Started<Name extends FlowName> = Promise<Run<FlowOutputs<Name>> & { id: RunId<FlowOutputs<Name>> }>;
type UsualStart = Omit<StartOptions, "trigger"> & { trigger?: undefined };

interface DeclaredStart {
  <Name extends FlowName, Trigger extends keyof TriggersOf<Name>>(
    flow: Name,
    input: TriggersOf<Name>[Trigger],
    options: Omit<StartOptions, "trigger"> & { trigger: Trigger },
  ): Started<Name>;
  <Name extends FlowName>(
    flow: Name,
    ...rest: Record<never, never> extends FlowInputs<Name>
      ? [input?: FlowInputs<Name>, options?: UsualStart]
      : [input: FlowInputs<Name>, options?: UsualStart]
  ): Started<Name>;
}

interface DeclaredWork {
  <Name extends QueueName>(queue: Name, perform: WorkFunction<TaskInput<Name>>, options?: WorkOptions): Promise<Worker>;
  /** For a program that states what the flows do not tell, as in `work<{ id: string }>(…)`. */
  <Input extends object = never>(
    queue: [Stated<Input>] extends [never] ? never : QueueName,
    perform: WorkFunction<Stated<Input>>,
    options?: WorkOptions,
  ): Promise<Worker>;
}

export type Start = IfDeclared<DeclaredStart, (flow: string, input?: object, options?: StartOptions) => Promise<Run>>;
export type Work = IfDeclared<
  DeclaredWork,
  <Input = JsonObject>(queue: string, perform: WorkFunction<Input>, options?: WorkOptions) => Promise<Worker>
>;
