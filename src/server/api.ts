import type { FastifyInstance, FastifyReply, FastifyRequest, RouteOptions } from "fastify";
import * as z from "zod";
import type { Access, Principal } from "../access/principal.ts";
import { isObject } from "../expressions/json.ts";
import type { FlowNeeds } from "../flow/dialect.ts";
import { withFlows } from "../flow/install.ts";
import { bodyText, isGone, sendJson, withBodyJson } from "../service/http-exchange.ts";
import type { Contract } from "../service/operation.ts";
import { read } from "../service/request.ts";
import { type Bound, perform } from "./perform.ts";
import { uploadRoute } from "./transfers.ts";

/** All that a route under `/v1` takes and gives. It checks the requests, types the handler and writes the OpenAPI document. */
export interface Route<Answer = z.ZodType> extends Access {
  /** As in `GET /v1/runs/:id`. */
  at: `${"GET" | "POST" | "PUT" | "DELETE"} /v1/${string}`;
  summary: string;
  query?: z.ZodType;
  /** If it takes `{}`, the body may be left out. Without this, the body is left as text for the handler. */
  body?: z.ZodType;
  answer: Answer;
  /** The handler takes the reply over and writes server-sent events. `answer` is the data of each. */
  isStream?: boolean;
  /** A file is the request's body, for `receiveFile`, or the answer's, for `sendFile`. The rest of the request is the query. */
  bytes?: "in" | "out";
  /** Default: 200. */
  status?: number;
  /** For a body that holds many payloads, which the handler holds to the limits one by one. */
  bodyLimit?: number;
  /** How many lists and maps are around each of those payloads. */
  payloadLevel?: number;
}

type Settings = Pick<Route, "status" | "bytes" | "bodyLimit" | "payloadLevel">;

export interface Asked {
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
  private readonly parts = new Map<string, FlowNeeds & More>();

  constructor(
    private readonly app: FastifyInstance,
    /** Those of `default`. */
    readonly needs: FlowNeeds & More,
    readonly routes: Route[] = [],
  ) {}

  /** What an operation is given for a caller in this namespace. */
  partsIn(namespace: string): FlowNeeds & More {
    if (namespace === this.needs.namespace) return this.needs;
    const parts = this.parts.get(namespace) ?? { ...this.needs, ...withFlows(this.needs.in(namespace)) };
    this.parts.set(namespace, parts);
    return parts;
  }

  /** For operations that need parts which not every server has. */
  with<Added>(parts: Added): Api<More & Added> {
    return new Api<More & Added>(this.app, { ...this.needs, ...parts }, this.routes);
  }

  bind<Table extends Record<Route["at"], Bound<FlowNeeds & More>>>(
    table: Table,
    settings: { [At in keyof Table]?: Settings } = {},
  ): void {
    for (const at of Object.keys(table) as (keyof Table & Route["at"])[]) {
      const operation: Bound<FlowNeeds & More> = table[at];
      const call = (given: unknown, { principal, request }: Asked): Promise<unknown> =>
        perform(this.partsIn(principal.namespace), at, operation, principal, given, () => isGone(request));
      this.bindOne<Route["at"], Record<Route["at"], Contract>>(table, at, settings[at] ?? {}, call);
    }
  }

  /** The path's parameters, and the query of a GET or DELETE or the body of a POST or PUT, make up what `call` is given. */
  bindOne<At extends Route["at"], Table extends Record<At, Contract>>(
    table: Table,
    at: At,
    settings: Settings,
    call: (request: z.output<Table[At]["request"]>, asked: Asked) => Promise<z.output<Table[At]["answer"]>>,
  ): void {
    const operation = table[at];
    const inPath = parametersOf(at);
    const rest = fieldsOutside(operation.request, inPath);
    const hasBody = at.startsWith("P") && !settings.bytes;
    const query = !hasBody && Object.keys(rest.shape).length > 0 ? rest : undefined;
    const body = hasBody ? (inPath.length > 0 ? rest : operation.request) : undefined;
    this.route<z.ZodType>({ ...operation, ...settings, at, query, body }, (asked, sent) => {
      let given = query ? asked.request.query : sent;
      // It is read alone first, so that it cannot give a field that belongs to the path.
      if (query || body === rest) read(rest, given);
      if (query || isObject(given)) given = { ...(given as object), ...(asked.request.params as object) };
      return call(read<Table[At]["request"]>(operation.request, given), asked);
    });
  }

  /** The handler is given the body unchecked. */
  route<Answer extends z.ZodType>(
    route: Route<Answer>,
    handle: (asked: Asked, body: unknown) => Promise<z.output<Answer> | undefined>,
  ): void {
    this.routes.push(route);
    const [method = "", url = ""] = route.at.split(" ");
    const isBodyNeeded = needsBody(route);
    const options: RouteOptions = {
      method,
      url,
      bodyLimit: route.bodyLimit,
      config: { access: route.needs === "public" ? "public" : route },
      handler: async (request, reply) => {
        const asked = { principal: request.principal, request, reply };
        const hasBody = route.body && (bodyText(request) || isBodyNeeded);
        const answer = await (hasBody
          ? withBodyJson(reply, this.needs.limits, route.payloadLevel, (json) => handle(asked, json()))
          : handle(asked, {}));
        return route.isStream || route.bytes === "out" ? undefined : sendJson(reply.code(route.status ?? 200), answer);
      },
    };
    if (route.bytes === "in") uploadRoute(this.app, options);
    else this.app.route(options);
  }
}
