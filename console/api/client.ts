import { NAMESPACE_HEADER } from "../../src/engine/namespace.ts";
import { parseJson, stringifyJson } from "../../src/expressions/json.ts";
import { noteReachable } from "./connection.ts";
import { NAMESPACE } from "./namespace.ts";

const HEADERS = NAMESPACE ? { [NAMESPACE_HEADER]: NAMESPACE } : undefined;

export type Query = Record<string, string | number | string[] | undefined>;

/** The server's refusal, or with status 0 no answer at all. */
export class ApiError extends Error {
  readonly status: number;
  /** All that the server said, such as a flow's `problems`. */
  readonly body: Record<string, unknown>;

  constructor(status: number, body: Record<string, unknown>) {
    super(typeof body.message === "string" ? body.message : `The server answered ${status}.`);
    this.status = status;
    this.body = body;
  }

  /** Whether asking again may help. A proxy answers 502 or 504 for a server that is down. */
  get isPassing(): boolean {
    return this.status === 0 || this.status > 500;
  }
}

/** A tag for paths, so that a name stays one segment: path`/v1/flows/${name}`. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Leaves out what is unset or empty. */
export function withQuery(base: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given ?? []].flat().flatMap((value) => (value === "" ? [] : [[name, String(value)]])),
  );
  return pairs.length > 0 ? `${base}?${new URLSearchParams(pairs)}` : base;
}

/** JSON keeps its 64-bit integers both ways. An answer that is not JSON comes as text. */
export async function call<T>(method: string, url: string, body?: unknown, signal?: AbortSignal): Promise<T> {
  const request = { method, signal, headers: HEADERS, body: body === undefined ? undefined : stringifyJson(body) };
  const [response, text] = await fetch(url, request)
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch((error: unknown) => {
      if (signal?.aborted) throw error;
      noteReachable(false);
      throw new ApiError(0, { message: "The server cannot be reached." });
    });
  noteReachable(response.status <= 500);
  const isJson = text !== "" && response.headers.get("content-type")?.includes("json");
  const answer = isJson ? parseJson(text) : text;
  if (!response.ok) throw new ApiError(response.status, isJson ? (answer as Record<string, unknown>) : {});
  return answer as T;
}
