import { type JsonObject, parseJson, stringifyJson } from "../../../src/expressions/json.ts";
import type { DraftReview, SavedDraft } from "../../../src/flow/operations/drafts.ts";
import type { FlowText } from "../../../src/flow/operations/flows.ts";
import type { SubmissionJson, SubmissionTexts } from "../../../src/service/definitions/submissions.ts";
import { ApiError, call, path, withQuery } from "../../api/client.ts";

/** A definition as the server has it. */
export interface Stored {
  name: string;
  version: number;
  text: string;
  /** A Conductor definition can change and keep its version, so this tells one save from the next. */
  savedAt?: number;
}

/** `text` is what the server will give back, at once or when it is approved. */
interface Written extends Stored {
  /** Its id, if it waits for approval. */
  submission: string | undefined;
}

/** All that differs between the two kinds of definition, apart from the canvas. */
export interface Format {
  dialect: "flow" | "conductor";
  noun: string;
  language: "YAML" | "JSON";
  starter: string;
  read(name: string, version?: number): Promise<Stored | null>;
  write(
    text: string,
    change: { name: string; version?: number; from?: string; replaces: Stored | null; renames?: Stored | null },
  ): Promise<Written>;
}

export const WORKFLOWS = "/api/metadata/workflow";
const SET_BY_SAVING = { createTime: undefined, updateTime: undefined, createdBy: undefined, updatedBy: undefined };

export function nullIfMissing(error: unknown): null {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

export const FLOWS: Format = {
  dialect: "flow",
  noun: "flow",
  language: "YAML",
  starter: "name: my_flow\ntasks: {}\n",
  read: (name) =>
    call<FlowText>("GET", path`/v1/flows/${name}`).then(
      ({ version, source }) => ({ name, version, text: source }),
      nullIfMissing,
    ),
  async write(text, { from, replaces, renames }) {
    const body = { source: text, from, replaces: replaces?.version ?? 0, renames: renames?.version };
    const { name, version, submission } = await call<SavedDraft>("POST", "/v1/drafts/save", body);
    return { name, version, text, submission };
  },
};

const HELLO = {
  name: "hello",
  taskReferenceName: "hello",
  type: "SET_VARIABLE",
  inputParameters: { greeting: "Hello" },
};

export const CONDUCTOR: Format = {
  dialect: "conductor",
  noun: "Conductor workflow",
  language: "JSON",
  starter: `${stringifyJson({ name: "my_workflow", version: 1, schemaVersion: 2, tasks: [HELLO] }, 2)}\n`,
  read: (name, version) =>
    call<JsonObject>("GET", withQuery(WORKFLOWS + path`/${name}`, { version })).then(
      (def) => ({
        name,
        version: Number(def.version),
        text: `${stringifyJson({ ...def, ...SET_BY_SAVING }, 2)}\n`,
        savedAt: Number(def.updateTime || def.createTime) || undefined,
      }),
      nullIfMissing,
    ),
  async write(text, { name, version = 1, replaces }) {
    await call(
      "POST",
      withQuery(WORKFLOWS, { overwrite: String(replaces !== null), savedAt: replaces?.savedAt }),
      parseJson(text),
    );
    const submissions = await call<SubmissionJson[]>("GET", "/v1/submissions");
    const waiting = submissions.find(
      (each) => each.kind === "workflow" && each.name === name && each.version === version,
    );
    const kept = waiting
      ? (await call<SubmissionTexts>("GET", path`/v1/submissions/${waiting.id}`)).submitted
      : (await this.read(name, version))?.text;
    return { name, version, text: kept ?? text, submission: waiting?.id };
  },
};

/** Takes the text of a Conductor definition. */
export function withVersion(text: string, version: number): string {
  return `${stringifyJson({ ...(parseJson(text) as JsonObject), version }, 2)}\n`;
}

export function review(
  { dialect }: Format,
  source: string,
  from: string | undefined,
  signal?: AbortSignal,
): Promise<DraftReview> {
  return call("POST", "/v1/drafts/check", { dialect, source, from }, signal);
}
