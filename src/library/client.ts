// The first import of the library. In index.ts it would stay in the declarations, which name no other module.
import "./check-node.ts";
import { FLOW_NAME } from "../catalog/flow-name.ts";
import { LONG_WAIT_MS } from "../client/http.ts";
import type { CommonRoute } from "../client/routes.ts";
import { parseAttemptId } from "../engine/ids.ts";
import { hasEnded } from "../engine/run.ts";
import type { LogPage } from "../service/runs/logs.ts";
import { SHA256 } from "../store/blobs/content.ts";
import { Connection, closed } from "./connection.ts";
import { BatonError } from "./errors.ts";
import { changeMatching } from "./matching.ts";
import { rethrow } from "./refusals.ts";
import type { Transport } from "./transport.ts";
import type {
  Baton,
  ChangedRuns,
  FileReference,
  FlowSource,
  Holds,
  LoadedFlow,
  LogEntry,
  MatchingOptions,
  Namespace,
  Run,
  RunFile,
  RunFilter,
  StartOptions,
  StopOptions,
  Worker,
  WorkFunction,
  WorkOptions,
} from "./types.ts";
import { encode } from "./values.ts";
import { drainMsOf, LAST_CALL_MS, QueueWorker } from "./worker.ts";

/** The API's one implementation, whichever the transport. */
export class Client implements Baton {
  readonly url: string | undefined;
  // Not merely private, so that printing a client shows nothing of its insides.
  readonly #connection: Connection;
  readonly #workers = new Set<QueueWorker>();
  readonly #waits = new Set<AbortController>();
  #closing: Promise<void> | undefined;

  constructor(transport: Transport) {
    this.url = transport.url;
    this.#connection = new Connection(transport);
  }

  async load(...sources: FlowSource[]): Promise<LoadedFlow[]> {
    return this.apply(sources);
  }

  async apply(sources: FlowSource | FlowSource[], { prune }: { prune?: string } = {}): Promise<LoadedFlow[]> {
    const { saved, deleted } = await this.#connection.track(async (signal) => {
      const { deploySources } = await import("./flow-sources.ts");
      return deploySources([sources].flat(), prune, this.#connection.transport, signal);
    });
    const gone = deleted.map(({ name, version = 0 }) => ({ name, version, changed: true, deleted: true }));
    return [...saved.map(({ version = 0, ...flow }) => loadedOf({ ...flow, version })), ...gone];
  }

  async delete(flow: string, { version }: { version?: number } = {}): Promise<void> {
    await this.#connection.ask("DELETE /v1/flows/:flow", { flow: flowName(flow), version });
  }

  async restore(flow: string, version: number, { replaces }: { replaces?: number } = {}): Promise<LoadedFlow> {
    return loadedOf(
      await this.#connection.ask("POST /v1/flows/:flow/restore", { flow: flowName(flow), version, replaces }),
    );
  }

  async work<Input>(queue: string, perform: WorkFunction<Input>, options: WorkOptions = {}): Promise<Worker> {
    if (this.#closing) throw closed();
    const worker = new QueueWorker(this.#connection, queue, perform as WorkFunction, options);
    this.#workers.add(worker);
    void worker.ended.then(() => this.#workers.delete(worker));
    await worker.begun;
    return { stop: async (stopOptions) => worker.stop(drainMsOf(stopOptions)) };
  }

  async start(flow: string, input?: object, options?: StartOptions): Promise<Run> {
    return this.#runAfter("POST /v1/runs", { ...options, flow, input });
  }

  async get<Output>(run: string): Promise<Run<Output>> {
    return this.#runAfter("GET /v1/runs/:id", { id: runId(run) });
  }

  async wait<Output>(run: string, { signal }: { signal?: AbortSignal } = {}): Promise<Run<Output>> {
    if (this.#closing) throw closed();
    signal?.throwIfAborted();
    const over = new AbortController();
    const request = { id: runId(run), waitMs: LONG_WAIT_MS };
    const giveUp = (): void => over.abort(signal?.reason);
    signal?.addEventListener("abort", giveUp);
    this.#waits.add(over);
    try {
      for (;;) {
        const found = await this.#connection.retryUntilStored("GET /v1/runs/:id", request, over.signal);
        if (hasEnded(found.status)) return found as Run<Output>;
      }
    } finally {
      signal?.removeEventListener("abort", giveUp);
      this.#waits.delete(over);
    }
  }

  async cancel(run: string, { reason, force }: { reason?: string; force?: boolean } = {}): Promise<Run> {
    return this.#runAfter("POST /v1/runs/:id/cancel", { id: runId(run), reason, force });
  }

  async signal(run: string, name: string, data?: unknown): Promise<Run> {
    return this.#runAfter("POST /v1/runs/:id/signal", { id: runId(run), name, data });
  }

  async erase(run: string, { dryRun }: { dryRun?: boolean } = {}): ReturnType<Baton["erase"]> {
    return this.#connection.ask("POST /v1/runs/:id/erase", { id: runId(run), dryRun });
  }

  async cancelMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns> {
    return this.#changeMatching("POST /v1/runs/cancel", filter, options);
  }

  async signalMatching(
    filter: RunFilter,
    name: string,
    data?: unknown,
    options?: MatchingOptions,
  ): Promise<ChangedRuns> {
    return this.#changeMatching("POST /v1/runs/signal", filter, { ...options, ...{ name, data } });
  }

  async retryMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns> {
    return this.#changeMatching("POST /v1/runs/retry", filter, options);
  }

  async eraseMatching(filter: RunFilter, options?: MatchingOptions): Promise<ChangedRuns> {
    return this.#changeMatching("POST /v1/runs/erase", filter, options);
  }

  async logs(run: string): Promise<LogEntry[]> {
    const pages: LogPage[] = [];
    do {
      pages.push(await this.#connection.ask("GET /v1/runs/:id/logs", { id: runId(run), after: pages.at(-1)?.next }));
    } while (pages.at(-1)?.more);
    return pages.flatMap(({ entries }) => entries);
  }

  async settings(): Promise<Record<string, string>> {
    const all = await this.#connection.ask("GET /v1/settings", {});
    return Object.fromEntries(all.map(({ name, value }) => [name, value]));
  }

  async setSetting(name: string, value: string): Promise<void> {
    await this.#connection.ask("PUT /v1/settings/:name", { name, value });
  }

  async deleteSetting(name: string): Promise<void> {
    await this.#connection.ask("DELETE /v1/settings/:name", { name });
  }

  async hold({ flow, wholeServer }: { flow?: string; wholeServer?: boolean } = {}): Promise<Holds> {
    return this.#connection.ask("POST /v1/hold", { flow, wholeServer });
  }

  async release({ flow }: { flow?: string } = {}): Promise<Holds> {
    return this.#connection.ask("POST /v1/release", { flow });
  }

  async holds(): Promise<Holds> {
    return this.#connection.ask("GET /v1/holds", {});
  }

  async namespaces(): Promise<Namespace[]> {
    return this.#connection.ask("GET /v1/namespaces", {});
  }

  async createNamespace(name: string, options?: { allowServer?: boolean }): Promise<Namespace> {
    return this.#connection.ask("POST /v1/namespaces", { ...options, name });
  }

  async changeNamespace(name: string, options: { allowServer: boolean }): Promise<Namespace> {
    return this.#connection.ask("PUT /v1/namespaces/:name", { ...options, name: namespaceName(name) });
  }

  async deleteNamespace(name: string): Promise<void> {
    await this.#connection.ask("DELETE /v1/namespaces/:name", { name: namespaceName(name) });
  }

  async files(run: string): Promise<RunFile[]> {
    return this.#connection.ask("GET /v1/runs/:id/files", { id: runId(run) });
  }

  async *download(run: string, file: FileReference): AsyncIterable<Uint8Array> {
    if (!SHA256.test(file?.sha256)) throw new BatonError("invalid", "Give a file's reference, with its sha256.");
    try {
      // Workers go on while it closes, and may need their files.
      if (this.#closing && this.#workers.size === 0) throw closed();
      yield* this.#connection.transport.download(parseAttemptId(String(run)) ? run : runId(run), file.sha256);
    } catch (error) {
      rethrow(error);
    }
  }

  async upload(name: string, content: string | Uint8Array | AsyncIterable<Uint8Array>): Promise<FileReference> {
    const isWhole = typeof content === "string" || content instanceof Uint8Array;
    if (typeof name !== "string" || !(isWhole || content?.[Symbol.asyncIterator]))
      throw new BatonError("invalid", "Give the file's name, and then its text, bytes or stream.");
    async function* bytes(): AsyncIterable<Uint8Array> {
      for await (const chunk of isWhole ? [content] : content)
        yield typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    }
    return { name, ...(await this.#connection.track((signal) => this.#connection.transport.upload(bytes(), signal))) };
  }

  async close(options?: StopOptions): Promise<void> {
    this.#closing ??= this.#shutDown(drainMsOf(options));
    return this.#closing;
  }

  async #shutDown(drainMs: number): Promise<void> {
    this.#connection.isQuiet = true;
    for (const wait of this.#waits) wait.abort(closed());
    const stopped = Array.from(this.#workers, (worker) => worker.stop(drainMs));
    this.#connection.transport.stop?.(drainMs);
    await Promise.all(stopped);
    await this.#connection.close(LAST_CALL_MS);
  }

  /** The options that do not set the pace say what the change is, and the server checks them. */
  async #changeMatching(
    at: CommonRoute & `POST /v1/runs/${string}`,
    filter: RunFilter,
    { rate, dryRun, signal, ...change }: MatchingOptions = {},
  ): Promise<ChangedRuns> {
    const send = async (page: object): Promise<ChangedRuns> =>
      (await this.#connection.ask(at, encode({ ...change, ...page }) as never)) as ChangedRuns;
    return changeMatching(filter, { rate, dryRun, signal }, send);
  }

  /** The request has a program's own values, which the server checks. */
  async #runAfter<Output>(at: CommonRoute & `${string} /v1/runs${string}`, request: object): Promise<Run<Output>> {
    return (await this.#connection.ask(at, encode(request) as never)) as Run<Output>;
  }
}

function loadedOf({ name, version, changed, notes, submission }: LoadedFlow): LoadedFlow {
  return { name, version, changed, ...(notes && { notes }), ...(submission && { submission }) };
}

function flowName(flow: string): string {
  if (typeof flow !== "string" || !FLOW_NAME.test(flow)) throw new BatonError("invalid", "Give a flow's name.");
  return flow;
}

/** In a path, `undefined` would become a name. */
function namespaceName(name: string): string {
  if (typeof name !== "string") throw new BatonError("invalid", "Give a namespace's name.");
  return name;
}

/** The server also takes the end of an id, so a number that a program passes by mistake could name another run. */
function runId(run: string): string {
  if (typeof run !== "string") throw new BatonError("invalid", "Give a run's id, as in run.id.");
  if (parseAttemptId(run)?.attempt !== 0) throw new BatonError("missing", `${JSON.stringify(run)} is not a run's id.`);
  return run;
}
