// The first import of the library. In index.ts it would stay in the declarations, which name no other module.
import "./check-node.ts";
import { LONG_WAIT_MS } from "../client/http.ts";
import { parseAttemptId } from "../engine/ids.ts";
import { hasEnded } from "../engine/run.ts";
import { SHA256 } from "../store/blobs/content.ts";
import type { Baton } from "./baton.ts";
import { adminCalls } from "./calls/admin.ts";
import { flowCalls } from "./calls/flows.ts";
import { runId } from "./calls/names.ts";
import { runCalls } from "./calls/runs.ts";
import { Connection, closed } from "./connection.ts";
import { BatonError } from "./errors.ts";
import { rethrow } from "./refusals.ts";
import type { Transport } from "./transport.ts";
import type { FileReference, Run, StopOptions, Worker, WorkFunction, WorkOptions } from "./types.ts";
import { drainMsOf, LAST_CALL_MS, QueueWorker } from "./worker.ts";

/** The API's one implementation, whichever the transport. */
export function batonOver(transport: Transport): Baton {
  const connection = new Connection(transport);
  return Object.assign(new Client(connection), flowCalls(connection), runCalls(connection), adminCalls(connection));
}

/** The calls that last, and that `close` must therefore know of. Those in calls/ only ask the server. */
class Client {
  readonly url: string | undefined;
  // Not merely private, so that printing a client shows nothing of its insides.
  readonly #connection: Connection;
  readonly #workers = new Set<QueueWorker>();
  readonly #waits = new Set<AbortController>();
  #closing: Promise<void> | undefined;

  constructor(connection: Connection) {
    this.url = connection.transport.url;
    this.#connection = connection;
  }

  async work<Input>(queue: string, perform: WorkFunction<Input>, options: WorkOptions = {}): Promise<Worker> {
    if (this.#closing) throw closed();
    const worker = new QueueWorker(this.#connection, queue, perform as WorkFunction, options);
    this.#workers.add(worker);
    void worker.ended.then(() => this.#workers.delete(worker));
    await worker.begun;
    return { stop: async (stopOptions) => worker.stop(drainMsOf(stopOptions)) };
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
        // A key may come to name another run.
        request.id = found.id;
      }
    } finally {
      signal?.removeEventListener("abort", giveUp);
      this.#waits.delete(over);
    }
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
}
