import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import { demandReach, type Power, type Principal } from "../access/principal.ts";
import { bodyJson, bodyText, type RouteAccess, sendJson } from "../runtime/http-exchange.ts";
import type { Needs } from "../service/needs.ts";
import { read } from "../service/request.ts";

/** All that a route under `/v1` takes and gives. It checks the requests, types the handler and writes the OpenAPI document. */
export interface Route<Query = z.ZodType, Body = z.ZodType, Answer = z.ZodType> {
  /** As in `GET /v1/runs/:id`. */
  at: `${"GET" | "POST" | "PUT" | "DELETE"} /v1/${string}`;
  summary: string;
  query?: Query;
  /** If it takes `{}`, the body may be left out. Without this, the body is left as text for the handler. */
  body?: Body;
  answer: Answer;
  /** It answers with server-sent events, and `answer` is the data of each. */
  isStream?: boolean;
  /** Default: 200. */
  status?: number;
  /** `public` needs no key, and `nothing` any key. */
  needs: Power | "nothing" | "public";
  /** A key that is limited to some flows may not use it. Other routes keep to those flows themselves. */
  ignoresFlows?: boolean;
}

export interface Asked<Query = unknown, Body = unknown> {
  query: Query;
  body: Body;
  /** A `:name` of the path. */
  param(name: string): string;
  principal: Principal;
  /** The principal's name. */
  by: string;
  request: FastifyRequest;
  reply: FastifyReply;
}

export function needsBody({ body }: Route): boolean {
  return body?.safeParse({}).success === false;
}

function accessOf({ needs, ignoresFlows }: Route): RouteAccess | "public" {
  return needs === "public" ? needs : { needs: needs === "nothing" ? needs : [needs], ignoresFlows };
}

/** The native API. Every route under `/v1` is added through it. */
export class Api {
  readonly routes: Route[] = [];
  private readonly app: FastifyInstance;
  readonly needs: Needs;

  constructor(app: FastifyInstance, needs: Needs) {
    this.app = app;
    this.needs = needs;
  }

  /** The handler takes the reply over, and writes its events itself. */
  addStream(route: Route, handle: (asked: Asked) => Promise<void>): void {
    this.add({ ...route, isStream: true }, handle);
  }

  add<Query extends z.ZodType, Body extends z.ZodType, Answer extends z.ZodType>(
    route: Route<Query, Body, Answer>,
    handle: (asked: Asked<z.output<Query>, z.output<Body>>) => Promise<z.output<Answer>>,
  ): void {
    this.routes.push(route);
    const [method = "", url = ""] = route.at.split(" ");
    this.app.route({
      method,
      url,
      config: { access: accessOf(route) },
      handler: async (request, reply) => {
        const { flow } = request.params as { flow?: string };
        if (flow !== undefined) demandReach(request.principal, "flows", flow);
        const query = route.query && read(route.query, request.query);
        const body =
          route.body &&
          read(route.body, bodyText(request) || needsBody(route) ? bodyJson(request, this.needs.limits) : {});
        const answer = await handle({
          query: query as z.output<Query>,
          body: body as z.output<Body>,
          param: (name) => (request.params as Record<string, string>)[name] ?? "",
          by: request.principal.name,
          principal: request.principal,
          request,
          reply,
        });
        return route.isStream ? undefined : sendJson(reply.code(route.status ?? 200), answer);
      },
    });
  }
}
