// Starts and waits that a program makes in one turn of its event loop share requests.
import type { ApiClient } from "../client/client.ts";
import { ServerRefusal } from "../client/http.ts";
import type { AnswerOf, RequestOf } from "../client/routes.ts";
import { parseAttemptId } from "../engine/ids.ts";
import type { Json } from "../expressions/json.ts";
import { weigh } from "../expressions/limits.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Transport } from "./transport.ts";

/** The most that the server takes. */
const CALLS_PER_REQUEST = 32;
/** So many starts of this size make a request that proxies commonly allow. */
const START_BYTES = 16 * 1024;

type Start = RequestOf<"POST /v1/runs">;
type Wait = RequestOf<"GET /v1/runs/:id">;
type Run = AnswerOf<"GET /v1/runs/:id">;
/** Gives what became of each request, or nothing for one that must be sent alone. */
type SendAll<Request> = (requests: Request[], signal: AbortSignal) => Promise<(Run | Error | undefined)[]>;

/** What is not shared goes to `alone`. So does what a shared request leaves open, and a refusal then is that call's own. */
export function sharing(client: ApiClient, alone: Transport["ask"]): Transport["ask"] {
  const starts = new Turn<Start>((requests, signal) => startAll(client, requests, signal));
  const waits = new Turn<Wait>((requests, signal) => waitForAny(client, requests, signal));
  function share(at: string, request: unknown, signal?: AbortSignal): Promise<Run | undefined> | undefined {
    if (at === "POST /v1/runs" && weigh(request as Json) <= START_BYTES) return starts.add(request as Start, signal);
    const wait = request as Wait;
    const isWait = at === "GET /v1/runs/:id" && wait.waitMs && parseAttemptId(wait.id);
    return isWait ? waits.add(wait, signal) : undefined;
  }
  return (at, request, signal) =>
    share(at, request, signal)?.then((run) => (run as AnswerOf<typeof at> | undefined) ?? alone(at, request, signal)) ??
    alone(at, request, signal);
}

/** Only a refusal shows that no run was started. After any other error, a start must not be sent again. */
async function startAll(client: ApiClient, starts: Start[], signal: AbortSignal): ReturnType<SendAll<Start>> {
  try {
    const answer = await client.ask("POST /v1/runs/start", { starts }, signal);
    return answer.starts.map(({ run, error }) =>
      error && error.status >= 500 ? new ServerRefusal(error.status, error) : run,
    );
  } catch (error) {
    if (error instanceof Refusal && error.code !== "unavailable") return [];
    throw error;
  }
}

/** Runs that began together often end together. The others are not shared again, or each end would repeat them all. */
async function waitForAny(client: ApiClient, waits: Wait[], signal: AbortSignal): ReturnType<SendAll<Wait>> {
  const request = { id: waits.map(({ id }) => id), waitMs: waits[0]?.waitMs };
  const { runs } = await client.ask("GET /v1/runs/ended", request, signal).catch(() => ({ runs: [] }));
  return waits.map(({ id }) => runs.find((run) => run.id === id));
}

interface Call<Request> {
  request: Request;
  signal: AbortSignal | undefined;
  resolve(run: Run | undefined): void;
  reject(error: unknown): void;
}

/** The calls of one kind that this turn of the event loop has made. */
class Turn<Request> {
  private readonly calls: Call<Request>[] = [];

  constructor(private readonly sendAll: SendAll<Request>) {}

  add(request: Request, signal: AbortSignal | undefined): Promise<Run | undefined> {
    if (this.calls.length === 0) setImmediate(() => this.end());
    return new Promise((resolve, reject) => this.calls.push({ request, signal, resolve, reject }));
  }

  private end(): void {
    while (this.calls.length > 1) void this.send(this.calls.splice(0, CALLS_PER_REQUEST));
    this.calls.pop()?.resolve(undefined);
  }

  private async send(calls: Call<Request>[]): Promise<void> {
    const cut = new AbortController();
    const cutIfUnwanted = (): void => {
      if (calls.every(({ signal }) => signal?.aborted)) cut.abort();
    };
    for (const { signal } of calls) signal?.addEventListener("abort", cutIfUnwanted);
    cutIfUnwanted();
    const requests = calls.map(({ request }) => request);
    const answers = await this.sendAll(requests, cut.signal).catch((error: Error) => calls.map(() => error));
    for (const [index, { signal, resolve, reject }] of calls.entries()) {
      const answer = answers[index];
      signal?.removeEventListener("abort", cutIfUnwanted);
      if (answer instanceof Error) reject(answer);
      else resolve(answer);
    }
  }
}
