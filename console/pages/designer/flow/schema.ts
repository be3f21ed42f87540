import written from "../../../../schema/flow.schema.json?raw";

/** As much of JSON Schema as the flow's uses. */
export interface Schema {
  type?: string | string[];
  description?: string;
  enum?: string[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | false;
  propertyNames?: { pattern?: string };
  items?: Schema;
  definitions?: Record<string, Schema>;
}

export const FLOW: Schema = JSON.parse(written);

/** Each choice requires one key, which names it. */
function byKind(union: Schema | false | undefined): Map<string, Schema> {
  return new Map(((union || undefined)?.anyOf ?? []).map((choice) => [choice.required?.[0] ?? "", choice]));
}

export const VERBS = byKind(Object.values(FLOW.definitions ?? {})[0]);
export const TRIGGER_KINDS = byKind(FLOW.properties?.triggers?.additionalProperties);
export const EDGE = FLOW.properties?.edges?.items?.anyOf?.find(({ properties }) => properties) ?? {};
export const NAME = new RegExp(FLOW.properties?.tasks?.propertyNames?.pattern ?? "");

export function holdsTasks(verb: string): boolean {
  return VERBS.get(verb)?.properties?.[verb]?.properties?.tasks !== undefined;
}
