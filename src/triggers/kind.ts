// All that a kind of trigger implements, and all that it is given.
import type { IncomingHttpHeaders } from "node:http";
import type { Ancestry } from "../catalog/dialect.ts";
import type { FileReference } from "../engine/run.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Shape } from "../expressions/shapes.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Refusal } from "../runtime/refusal.ts";
import type { Bytes, Content } from "../store/blobs/content.ts";
import type { Firing } from "../store/firing.ts";
import type { HeldFiles } from "../store/kept-events.ts";
import type { Guard } from "../tasks/guard.ts";
import type { Place } from "./order.ts";

/** `Settings` are stored as JSON, and shown to whoever may read the flow. So they name secrets, and hold none. */
export interface TriggerKind<Settings extends object = object, Position = Json> {
  shape(): Shape;
  read(setting: Setting, around: Surroundings): Settings;
  /** The members that its events add to `trigger` in expressions. */
  facts?: string[];
  /** The references among those members, for the list of a run's files. */
  filesIn?(facts: JsonObject): FileReference[];
  /** What it fires on, for `baton triggers` and the console. Nothing, if only a person or a call fires it. */
  describe(settings: Settings, flow: string, trigger: string, namespace?: string): string | undefined;
  /** The same in short, for a diagram. */
  label?(settings: Settings): string | undefined;
  /** What a server must have for it to fire. `url` is as `readSecretUrl` gave it, and stands for its secrets and its hosts. */
  requires?(settings: Settings): { secret?: string; url?: string; flows?: string[] };
  /** What it watches. While that stays the same, a position holds and a rename is recognised. Default: all settings. */
  identity?(settings: Settings): unknown;
  /** The settings to store, where they depend on those that are stored. */
  replace?(stored: Partial<Settings>, settings: Settings, nowMs: number): Settings;
  /**
   * Its sender offers an event no more once `fire` has resolved. So one that reaches no run is kept to be fired again,
   * and its id is remembered whatever came of it. A renamed trigger goes on where it was.
   */
  keepsFailures?: boolean;
  /** Reads the `unread` bytes of an event that is fired again, since a limit may have been raised. Throws a Refusal. */
  reread?(unread: Unread, facts: JsonObject, server: Server): Promise<Pick<TriggerEvent, "facts" | "files">>;
  /** How many runs that it has started may be going. Its source must ask for `room`. */
  maxRunning?(settings: Settings): number | undefined;
  /** For a kind that has more to say of an event than its facts, also of one that a test makes up. */
  eventOf?(settings: Settings, facts: JsonObject, nowMs: number): TriggerEvent<never>;
  source?: Source<Settings, Position>;
  /** Answers a POST to `/v1/hooks/FLOW/TRIGGER`. No key is asked for, so it must check the sender itself. */
  receive?(settings: Settings, request: HookRequest, fire: Fire<never>, server: Server): Promise<HookAnswer>;
}

/** It may be too large to read. */
export type Unread = { length: number; read(): Promise<Buffer> };

/** All that a stored trigger needs of its kind. */
export type StoredKind<Settings extends object = object> = Omit<TriggerKind<Settings>, "shape" | "read">;

/** A value as its author wrote it. What is reported is shown at its line and column. */
export interface Setting {
  readonly form: "scalar" | "list" | "map";
  /** Where it is in the text. */
  readonly offset: number;
  readonly value: Json;
  /** A scalar as it was typed. */
  readonly text: string;
  readonly items: readonly Setting[];
  get(key: string): Setting | undefined;
  /** The given key of a map, or else the whole. */
  main(key: string): Setting;
  pairs(): [string, Setting][];
  report(code: string, message: string): void;
  reportUnknown(noun: string, word: string, known: Iterable<string>): void;
}

/** The flow in which a trigger is written. */
export interface Surroundings {
  /** A flow that was sent to a server has none. */
  folder?: string;
  calendars: ReadonlyMap<string, { dates: string[] }>;
  /** Reads dates as a calendar does. */
  readDates(items: readonly Setting[]): string[];
  /** Each counts toward a limit of the whole flow, and ends the reading once that is passed. */
  countDays(item: Setting, days: number): void;
  countCronLine(item: Setting): void;
}

export interface Source<Settings, Position> {
  /** One server watches at a time, and another takes over when it goes. Otherwise all of them watch. */
  isExclusive?: boolean;
  /** Reports events until the signal fires. If it rejects, it is called again after a pause, from the stored position. */
  watch(
    settings: Settings,
    from: Position | undefined,
    fire: Fire<Position>,
    signal: AbortSignal,
    server: SourceServer,
  ): Promise<void>;
}

export interface SourceServer extends Server {
  /** Names the trigger among all of the store's. A rename does not change it. */
  origin: string;
  /** Give it nothing once a connection is made, so that the last error is shown no longer. */
  showProblem(problem: string | undefined): void;
  guard(): Promise<Guard | undefined>;
  /** Stores a position that no event has brought, with no entry in the record. */
  keepPosition(position: Json): Promise<void>;
  /** Waits until `maxRunning` allows a run, and gives how many it allows. */
  room(signal: AbortSignal): Promise<number>;
}

export interface Server {
  clock: Clock;
  limits: Limits;
  secret(name: string): string | undefined;
  /** A place for the files of one event. */
  newFiles(): EventFiles;
}

/** Give it to `fire` within an hour. The event's run may then read the files, and a kept event keeps them. */
export interface EventFiles extends HeldFiles {
  put(bytes: Bytes, signal?: AbortSignal): Promise<Content>;
}

/** Resolves once the run, the kept event or the reason for neither is on disk with the position. A known mark or episode gives nothing. */
export type Fire<Position> = (event: TriggerEvent<Position>) => Promise<Firing | undefined>;

export interface TriggerEvent<Position = Json> {
  facts?: JsonObject;
  /** What the record calls it. Default: its id. */
  subject?: string;
  /** An event with the id of one from the last seven days is recorded as a repeat, whatever became of that one's run. */
  id?: string;
  /** Shown in the record. */
  key?: string;
  /** For an event that must not reach a run before certain others, and is fired without waiting for them. */
  place?: Place;
  files?: EventFiles;
  /** With a `refusal`: the one of its `files` that has what could not be read. People can fetch it from the record. */
  unread?: Content;
  /** For a thing that is seen again and again, such as a file: it fires once for each version. */
  mark?: [name: string, version: string];
  /** For a report of something that lasts a while, such as an alert. */
  episode?: Episode;
  /** Is asked if its mark has another version. It may give an event to take its place. */
  after?(version: string): "fire" | "ignore" | TriggerEvent<Position>;
  /** Where the source goes on after this event. */
  position?: Position;
  /** Why it starts no run. A conflict is recorded as a skip, and any other as a failure. */
  refusal?: Refusal;
  /** For the end of a run. */
  ancestry?: Ancestry;
}

/** The time from a start to its end. It fires once, however often it is reported, unless it ends within `holdMs`. */
export interface Episode {
  /** What it is an episode of. */
  of: string;
  startedAt: number;
  endedAt?: number;
  /** Two senders may report one episode, and differ a little on its start. */
  sender: string;
  holdMs: number;
}

export type HookRequest = { headers: IncomingHttpHeaders; body: Buffer };
/** `outcome` is the record's, where that is not a start or a repeat. */
export type HookAnswer = { run: string | null; repeated: boolean; outcome?: Firing["outcome"]; reply?: HookReply };
/** Is sent with the status 200 in place of the rest of an answer, to a sender that needs something else. */
export type HookReply = { body: JsonObject } | { body?: undefined; headers?: Record<string, string> };

export function itemsOf<Item extends Setting & { items: readonly Item[] }>(setting: Item | undefined): readonly Item[] {
  return !setting ? [] : setting.form === "list" ? setting.items : [setting];
}

export const IS_DISABLED = "The trigger is disabled";
export const LACKS_SECRET = 'The server lacks the secret of this webhook. See "baton triggers".';
