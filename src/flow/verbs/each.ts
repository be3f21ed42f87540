import type { Evaluate } from "../../engine/kind.ts";
import { eachKind } from "../../engine/kinds/containers.ts";
import { asNumber, type Json } from "../../expressions/json.ts";
import {
  ANYTHING,
  about,
  BOOLEAN,
  COUNT,
  either,
  listOf,
  mapOf,
  matching,
  NAME,
  settings,
  share,
  TEXT,
  wholeNumber,
} from "../../expressions/shapes.ts";
import { describeSelector, selects } from "../../tasks/placement.ts";
import type { Field } from "../read/field.ts";
import { readSelector } from "../values/agent-choice.ts";
import { RESERVED_NAMES } from "../values/scope.ts";
import { show, type Values } from "../values/values.ts";
import { bodyKeys } from "./group.ts";
import { MISTAKEN, type Verb } from "./verb.ts";

const LIST_RULE = "a list, or one ${{ }} that gives a list";
export const LIST = either(LIST_RULE, listOf(ANYTHING), matching(/^\s*\$\{\{[\s\S]*\}\}\s*$/, LIST_RULE));
const TOLERATE_RULE = "a number of items, or a share such as 1%";

export const each: Verb = {
  shape(task) {
    const [required, optional] = bodyKeys(task);
    return about(
      "Runs tasks once for each item of a list.",
      settings(required, {
        in: about("The items.", LIST),
        agents: about('In place of "in": the names of all agents with these labels, connected or not.', mapOf(TEXT)),
        as: about("What expressions call the item. Default: item.", NAME),
        parallel: about(
          "How many items at once, or true for all. Default: 1.",
          either("a number, or true", COUNT, BOOLEAN),
        ),
        tolerate: about(
          "How many items may fail. Default: none.",
          either(TOLERATE_RULE, wholeNumber(0), share(TOLERATE_RULE)),
        ),
        keep_going: about("Begins every item, even once it is sure to fail.", BOOLEAN),
        ...optional,
      }),
    );
  },
  inside: (setting) => ({ item: setting.get("as")?.text ?? "item" }),
  compile(setting, context) {
    const named = setting.get("as");
    if (named && RESERVED_NAMES.has(named.text))
      named.report("name.invalid", `"${named.text}" is taken. Give the item another name.`);
    const [list, labels] = [setting.get("in"), setting.get("agents")];
    if (setting.form === "map" && !list === !labels)
      setting.report("key.missing", '"each" needs either "in" or "agents".');
    const items = labels ? agentsWith(labels, context.values) : listIn(list, "in", context.values);
    const first = context.body?.first;
    const [width, tolerate] = [setting.get("parallel")?.value, setting.get("tolerate")?.text ?? "0"];
    const parallel = width === true ? Number.POSITIVE_INFINITY : (asNumber(width) ?? 1);
    const amount = Number.parseFloat(tolerate);
    const tolerated = (count: number): number =>
      tolerate.endsWith("%") ? Math.floor((count * amount) / 100 + 1e-9) : amount;
    const keepsGoing = setting.get("keep_going")?.value === true;
    return { kind: first ? eachKind({ items, parallel, tolerated, keepsGoing, first }) : MISTAKEN };
  },
};

/** No match is an error, since a misspelt label would otherwise do nothing and succeed. */
function agentsWith(labels: Field, values: Values): Evaluate<Json[]> {
  const read = readSelector(labels, values);
  return (step, token) => {
    const selector = read(step, token);
    const names = step
      .hosts()
      .filter((host) => selects(selector, host))
      .map(({ name }) => name);
    if (names.length > 0) return names;
    throw labels.error(`There is not ${describeSelector(selector)}`);
  };
}

export function listIn(field: Field | undefined, key: string, values: Values): Evaluate<Json[]> {
  const evaluate = field && values.json(field, []);
  return (step, token) => {
    const value = evaluate?.(step, token) ?? null;
    if (Array.isArray(value)) return value;
    throw field?.error(`"${key}" must give a list, but gave ${show(value)}`);
  };
}
