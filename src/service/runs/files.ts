import * as z from "zod";
import { demand, demandReach, type Principal } from "../../access/principal.ts";
import { attemptId } from "../../engine/ids.ts";
import type { Attempt } from "../../engine/run.ts";
import { isObject, type Json } from "../../expressions/json.ts";
import { hashesIn } from "../../runtime/passed-files.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { isSecretFile, shownFiles } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { type Bytes, verified } from "../../store/blobs/content.ts";
import { KINDS } from "../../triggers/table.ts";
import type { Needs } from "../needs.ts";
import { operation } from "../operation.ts";
import { FILE_REFERENCE } from "../shapes.ts";
import { isItsWorker, placeOf } from "../workers/attempts.ts";
import { findRun, ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { itemIndex } from "./run-json.ts";

const RUN_FILE = FILE_REFERENCE.extend({
  task: z.string(),
  item: z.int().nullable(),
  attempt: z.string(),
  path: z.string(),
});
const ONE_FILE = ONE_RUN.extend({
  sha256: z.string().max(64),
  name: z.string().max(1000).optional().describe("What a browser saves it as"),
});

export type RunFile = z.output<typeof RUN_FILE>;
type OpenFile = { bytes: number; body: Bytes };

/** Those that its tasks have kept. */
export function runFiles(snapshot: RunSnapshot): RunFile[] {
  return snapshot.run.allAttempts().flatMap((attempt) => rowsOf(snapshot, attempt, attempt.files));
}

/** Those that came with the event that started it, and with events that were sent to it as signals. */
function receivedFiles(snapshot: RunSnapshot): RunFile[] {
  const { run, graph } = snapshot;
  const signaled = run.allAttempts().filter((attempt) => graph.explainer?.awaited(attempt, run) === "signal");
  return [
    ...rowsOf(snapshot, undefined, filesOfEvent(graph.explainer?.facts?.(run.head))),
    ...signaled.flatMap((attempt) => rowsOf(snapshot, attempt, filesOfEvent(attempt.output))),
  ];
}

function filesOfEvent(facts: Json | undefined): Attempt["files"] {
  const files = isObject(facts) ? Object.values(KINDS).flatMap((kind) => kind.filesIn?.(facts) ?? []) : [];
  return Object.fromEntries(files.map((file) => [file.name, file]));
}

/** The trigger stands in for a missing attempt. */
function rowsOf({ run, graph }: RunSnapshot, attempt: Attempt | undefined, files: Attempt["files"]): RunFile[] {
  return Object.entries(shownFiles(run.head, { files }) ?? {}).map(([path, reference]) => ({
    task: attempt?.task ?? "trigger",
    item: attempt ? itemIndex(attempt, run, graph) : null,
    attempt: attemptId(run.head.id, attempt?.seq ?? 0),
    path,
    ...reference,
  }));
}

export const listFiles = runOperation(
  {
    needs: "read",
    summary: "Lists the files that a run's tasks have kept, and those that came with its events",
    request: ONE_RUN,
    answer: z.array(RUN_FILE),
  },
  (parts, _caller, { id }) =>
    readExistingRun(parts, id, (snapshot) => [...receivedFiles(snapshot), ...runFiles(snapshot)]),
);

export const readFile = operation(
  {
    needs: ["read", "work"],
    summary: "Streams a file of a run. A worker gives its attempt's id, and gets the files in its input",
    request: ONE_FILE,
    answer: z.custom<OpenFile>().meta({ type: "string", format: "binary" }),
  },
  async (parts, caller, { id, sha256 }, signal?: AbortSignal) => {
    const run = await runWith(parts, caller, id, sha256);
    if (!run) throw new Refusal("missing", "This run has no file with that checksum.");
    const { bytes, body } = await parts.store.blobs.open({ run }, sha256, 0, signal);
    return { bytes, body: verified(body, sha256) };
  },
);

/** The run's whole id, unless it hides that file from the caller. */
async function runWith(parts: Needs, caller: Principal, id: string, sha256: string): Promise<string | undefined> {
  const place = placeOf(id);
  if (place.attempt === 0) demand(caller, "read");
  const run = place.attempt === 0 ? await findRun(parts, caller, id) : place.run;
  return readExistingRun(parts, run, (live) => {
    const attempt = live.run.attempt(place.attempt);
    if (attempt && isItsWorker(caller, attempt) && hashesIn(attempt.input).includes(sha256)) return run;
    demand(caller, "read");
    demandReach(caller, "flows", live.run.head.flow);
    return isSecretFile(live.run.head, sha256) ? undefined : run;
  });
}
