import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import * as z from "zod";
import type { Access, Principal } from "../access/principal.ts";
import { isObject } from "../expressions/json.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { bodyJson, bodyText, sendJson } from "../service/http-exchange.ts";
import type { Contract } from "../service/operation.ts";
import { read } from "../service/request.ts";

/** All that a route under `/v1` takes and gives. It checks the requests, types the handler and writes the OpenAPI document. */
export interface Route<Body = z.ZodType, Answer = z.ZodType> extends Access {
  /** As in `GET /v1/runs/:id`. */
  at: `${"GET" | "POST" | "PUT" | "DELETE"} /v1/${string}`;
  summary: string;
  query?: z.ZodType;
  /** If it takes `{}`, the body may be left out. Without this, the body is left as text for the handler. */
  body?: Body;
  answer: Answer;
  /** The handler takes the reply over and writes server-sent events. `answer` is the data of each. */
  isStream?: boolean;
  /** Default: 200. */
  status?: number;
  /** For a body that holds many payloads, which the handler holds to the limits one by one. */
  bodyLimit?: number;
}

/** Any operation that takes these parts. */
type Bound<Parts> = Contract & ((parts: Parts, caller: Principal, request: never) => Promise<unknown>);

interface Binding<Of extends Contract = Contract> extends Pick<Route, "status" | "bodyLimit"> {
  /** Calls the operation, for a route that also reads or sets headers. */
  call?(request: z.output<Of["request"]>, asked: Asked): Promise<z.output<Of["answer"]>>;
}

export interface Asked<Body = unknown> {
  body: Body;
  principal: Principal;
  request: FastifyRequest;
  reply: FastifyReply;
}

export function needsBody({ body }: Route): boolean {
  return body?.safeParse({}).success === false;
}

export function parametersOf(at: Route["at"]): string[] {
  return Array.from(at.matchAll(/:(\w+)/g), ([, name = ""]) => name);
}

function fieldsOutside(request: z.ZodType, names: string[]): z.ZodObject {
  const fields = Object.entries(request instanceof z.ZodObject ? request.shape : {});
  return z.strictObject(Object.fromEntries(fields.filter(([name]) => !names.includes(name))));
}

/** The native API. Every route under `/v1` is added through it. */
export class Api<More = unknown> {
  constructor(
    private readonly app: FastifyInstance,
    readonly needs: FlowNeeds & More,
    readonly routes: Route[] = [],
  ) {}

  /** For operations that need parts which not every server has. */
  with<Added>(parts: Added): Api<More & Added> {
    return new Api<More & Added>(this.app, { ...this.needs, ...parts }, this.routes);
  }

  bind<Table extends Record<Route["at"], Bound<FlowNeeds & More>>>(
    table: Table,
    bindings: { [At in keyof Table & Route["at"]]?: Binding<Table[At]> } = {},
  ): void {
    for (const at of Object.keys(table) as (keyof Table & Route["at"])[]) this.bindOne(at, table[at], bindings[at]);
  }

  /** The path's parameters, and the query of a GET or DELETE or the body of a POST or PUT, make up the request. */
  private bindOne(
    at: Route["at"],
    operation: Bound<FlowNeeds & More>,
    { status, bodyLimit, call }: Binding = {},
  ): void {
    const inPath = parametersOf(at);
    const rest = fieldsOutside(operation.request, inPath);
    const hasBody = at.startsWith("P");
    const query = !hasBody && Object.keys(rest.shape).length > 0 ? rest : undefined;
    const body = hasBody ? (inPath.length > 0 ? rest : operation.request) : undefined;
    this.route({ ...operation, at, status, bodyLimit, query, body }, (asked) => {
      let given = query ? asked.request.query : asked.body;
      // It is read alone first, so that it cannot give a field that belongs to the path.
      if (query || body === rest) read(rest, given);
      if (query || isObject(given)) given = { ...(given as object), ...(asked.request.params as object) };
      const request = read(operation.request, given);
      return call ? call(request, asked) : operation(this.needs, asked.principal, request as never);
    });
  }

  /** For a route whose request is not an operation's, or whose operation takes more than a request. */
  add<Body extends z.ZodType, Answer extends z.ZodType>(
    route: Omit<Route<Body, Answer>, "query">,
    handle: (asked: Asked<z.output<Body>>) => Promise<z.output<Answer>>,
  ): void {
    this.route(route, (asked) =>
      handle({ ...asked, body: (route.body && read(route.body, asked.body)) as z.output<Body> }),
    );
  }

  /** The handler is given the body unchecked. */
  route(route: Route, handle: (asked: Asked) => Promise<unknown>): void {
    this.routes.push(route);
    const [method = "", url = ""] = route.at.split(" ");
    const isBodyNeeded = needsBody(route);
    this.app.route({
      method,
      url,
      bodyLimit: route.bodyLimit,
      config: { access: route.needs === "public" ? "public" : route },
      handler: async (request, reply) => {
        const hasBody = route.body && (bodyText(request) || isBodyNeeded);
        const body = hasBody ? bodyJson(request, route.bodyLimit ? undefined : this.needs.limits) : {};
        const answer = await handle({ body, principal: request.principal, request, reply });
        return route.isStream ? undefined : sendJson(reply.code(route.status ?? 200), answer);
      },
    });
  }
}
