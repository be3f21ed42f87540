import * as z from "zod";
import { rolesWith } from "../../access/principal.ts";
import { VERSION } from "../../service/version.ts";
import { type Api, needsBody, parametersOf, type Route } from "../api.ts";

const ERROR = z.looseObject({ status: z.int(), message: z.string() });
const FILE = { "application/octet-stream": { schema: { type: "string", format: "binary" } } };

export function openApiRoute(api: Api): void {
  let document: Record<string, unknown> | undefined;
  api.route(
    { at: "GET /v1/openapi.json", summary: "Gives this document", answer: z.looseObject({}), needs: "public" },
    async () => (document ??= describeApi(api.routes)),
  );
}

function describeApi(routes: Route[]): Record<string, unknown> {
  const paths: Record<string, Record<string, unknown>> = {};
  for (const route of routes) {
    const [method = "", url = ""] = route.at.split(" ");
    const path = url.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [method.toLowerCase()]: describeRoute(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Baton", version: VERSION },
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      responses: { refusal: { description: "The request was refused", content: content(ERROR, "output") } },
    },
  };
}

function describeRoute(route: Route): object {
  const { at, summary, query, body, answer, status = 200, needs } = route;
  const { properties = {}, required = [] } = query ? schemaOf(query, "input") : {};
  return {
    operationId: at.toLowerCase().replace(/\W+(?:v1\/)?:?(\w)/g, (_, letter: string) => letter.toUpperCase()),
    summary,
    security: needs === "public" ? [] : undefined,
    description:
      needs === "public" || needs === "nothing" ? undefined : `Roles: ${rolesWith(...[needs].flat()).join(", ")}`,
    parameters: [
      ...parametersOf(at).map((name) => ({ name, in: "path", required: true, schema: { type: "string" } })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody:
      route.bytes === "in"
        ? { required: true, content: FILE }
        : body && { required: needsBody(route), content: content(body, "input") },
    responses: {
      [status]: {
        description: "Done",
        content:
          route.bytes === "out" ? FILE : content(answer, "output", route.isStream ? "text/event-stream" : undefined),
      },
      default: { $ref: "#/components/responses/refusal" },
    },
  };
}

function content(shape: z.ZodType, io: "input" | "output", type = "application/json"): object {
  return { [type]: { schema: schemaOf(shape, io) } };
}

function schemaOf(shape: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  return { ...z.toJSONSchema(shape, { io, unrepresentable: "any" }), $schema: undefined };
}
