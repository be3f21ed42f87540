// Writes the declarations of src/library/shapes.ts into a built folder, from the schemas of the routes there.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as z from "zod";

const built = process.argv[2];
const tables = await import(pathToFileURL(join(built, "server/routes/table.js")));
const routes = Object.values(tables)
  .flatMap(Object.entries)
  .filter(([at]) => !at.includes(" /v1/agent/"));

/** A payload is any JSON in an answer, and any value that can become JSON in a request. */
const PAYLOADS = { output: { value: "Json", object: "JsonObject" }, input: { value: "unknown", object: "object" } };

function typeOf(schema, io, indent) {
  const inner = (part) => typeOf(part, io, indent);
  const choices = schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ type })));
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (choices) return [...new Set(choices.map(inner))].join(" | ");
  if (schema.allOf) return schema.allOf.map((part) => `(${inner(part)})`).join(" & ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(inner).join(", ")}]`;
  if (schema.type === "array") return `Array<${inner(schema.items ?? {})}>`;
  if (schema.type === "integer") return "number";
  if (schema.type !== "object") return schema.type ?? PAYLOADS[io].value;
  if (!schema.properties)
    return schema.additionalProperties ? `Record<string, ${inner(schema.additionalProperties)}>` : PAYLOADS[io].object;
  const members = Object.entries(schema.properties).map(([name, member]) => {
    const about = member.description ? `/** ${member.description.replaceAll("*/", "*\\/")} */ ` : "";
    const mark = schema.required?.includes(name) ? "" : "?";
    return `${indent}  ${about}${JSON.stringify(name)}${mark}: ${typeOf(member, io, `${indent}  `)};\n`;
  });
  return `{\n${members.join("")}${indent}}`;
}

function declare(name, part, io) {
  const schemas = routes.map(([at, operation]) => [
    at,
    z.toJSONSchema(operation[part], { io, unrepresentable: "any" }),
  ]);
  const all = { type: "object", properties: Object.fromEntries(schemas), required: routes.map(([at]) => at) };
  return `export interface ${name} ${typeOf(all, io, "")}`;
}

writeFileSync(
  join(built, "library/shapes.d.ts"),
  `/** An integer that a \`number\` cannot hold exactly is a \`bigint\`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
${declare("Answers", "answer", "output")}
${declare("Requests", "request", "input")}
`,
);
