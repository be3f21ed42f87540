import type * as z from "zod";
import type { AGENT_ROUTES, HTTP_ROUTES, ROUTES, TRIGGER_ROUTES } from "../server/routes/table.ts";

type Operations = typeof ROUTES & typeof TRIGGER_ROUTES & typeof AGENT_ROUTES & typeof HTTP_ROUTES;
export type Route = keyof Operations;
/** Those that can be called in the server's own process too. */
export type CommonRoute = Exclude<Route, keyof typeof HTTP_ROUTES | `${string} /v1/agent/${string}`>;
export type AnswerOf<At extends Route> = z.output<Operations[At]["answer"]>;
/** The path's parameters, along with the query or the body. */
export type RequestOf<At extends Route> = AsValues<
  z.input<Operations[At]["request"]>,
  z.output<Operations[At]["request"]>
>;

/** A schema reads a query's numbers from text, and a caller may give them as numbers. */
type AsValues<Given, Read> = Given extends unknown[]
  ? Given
  : { [Key in keyof Given]: Given[Key] | Extract<Read[Key & keyof Read], number> };

/** Calls an operation, on a server elsewhere or in this process. It rejects with a `Refusal`. */
export type Ask<Routes extends Route = Route> = <At extends Routes>(
  at: At,
  request: RequestOf<At>,
  signal?: AbortSignal,
  isNewConnection?: boolean,
) => Promise<AnswerOf<At>>;
