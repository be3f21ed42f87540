import { joinKind } from "../../engine/kinds/split.ts";
import { about, aloneOrInMap, COUNT, either, oneOf, STRING } from "../../expressions/shapes.ts";
import type { Verb } from "./verb.ts";

export const join: Verb = {
  shape: () =>
    about(
      "Waits for the branches of the named split.",
      aloneOrInMap(
        "a split's name",
        STRING,
        { split: "The split's name." },
        {
          need: about(
            "How many branches must succeed. With any or a number, the rest are then canceled. Default: all.",
            either("all, any or a number of branches", oneOf("all", "any"), COUNT),
          ),
        },
      ),
    ),
  compile(setting, _context, task) {
    const retry = task.entries.get("retry")?.key;
    retry?.report(
      "join.retry",
      'A join has nothing to try again. Put "retry" on its split, or on tasks in the branches.',
    );
    const split = setting.main("split").text;
    return { kind: joinKind(split), joins: split };
  },
};
