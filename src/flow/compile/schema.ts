import * as z from "zod/mini";
import { FLOW_NAME, FLOW_NAME_RULE } from "../../catalog/flow-name.ts";
import {
  ANYTHING,
  about,
  either,
  listOf,
  mapOf,
  NAME,
  type Shape,
  settings,
  TEXT,
  TIME_LIMIT,
} from "../../expressions/shapes.ts";
import { KINDS } from "../../triggers/table.ts";
import { alertShape } from "../alerts/declarations.ts";
import { calendarShape } from "../calendars/calendars.ts";
import { INPUT_SHAPE } from "../values/declarations.ts";
import { edgeShape } from "../verbs/edge-shape.ts";
import { VERBS } from "../verbs/table.ts";
import { keyAndLabelsShapes } from "./key-and-labels.ts";
import { guardKeys, taskShape } from "./tasks.ts";
import { triggerShape } from "./triggers.ts";

/** Loading leaves tasks and triggers open here, and checks each against the one verb or kind that it has. */
export function flowShape(task: Shape = ANYTHING, trigger: Shape = ANYTHING): Shape {
  const name = TEXT.check(z.refine((text) => FLOW_NAME.test(String(text)), FLOW_NAME_RULE));
  return settings(
    { tasks: about("What the flow does, by name. Each task has one verb.", mapOf(task, NAME)) },
    {
      name: about("Default: the file's name without its extension.", name),
      description: about("What it is for.", TEXT),
      files: about(
        "Paths or patterns beside the flow's file. They are stored with it, and laid out for its commands.",
        either("a path or pattern, or a list of them", TEXT, listOf(TEXT)),
      ),
      inputs: about("What a run is given, by name.", mapOf(INPUT_SHAPE, NAME)),
      ...keyAndLabelsShapes(),
      vars: about("Variables and their first values.", mapOf(ANYTHING, NAME)),
      calendars: about("Named sets of days, for schedules and expressions.", mapOf(calendarShape(), NAME)),
      triggers: about("What starts a run, by name. Default: one, named manual.", mapOf(trigger, NAME)),
      edges: about("The first satisfied edge out of a task wins. Default: written order.", listOf(edgeShape())),
      outputs: about("What a run that succeeded gives.", mapOf(ANYTHING)),
      alerts: about("Who a server tells of a failed, late or missing run, by name.", mapOf(alertShape(), NAME)),
      timeout: about("Stops and fails a run that takes longer.", TIME_LIMIT),
      retention: about("How long a run is kept after its end, in place of the server's --retention.", TIME_LIMIT),
      ...guardKeys(task),
    },
  );
}

/** The content of `schema/flow.schema.json`. */
export function flowJsonSchema(): object {
  const inner: Shape = z.lazy(() => task);
  const task: Shape = z.union(Object.entries(VERBS).map(([name, verb]) => taskShape(name, verb, inner)));
  const shape = flowShape(inner, z.union(Object.entries(KINDS).map(([name, kind]) => triggerShape(name, kind))));
  return { title: "Baton flow", ...z.toJSONSchema(shape, { target: "draft-7" }) };
}
