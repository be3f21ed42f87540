import { withServer } from "../baton.js";
import { inTurns, withLoad } from "../loads/loads.js";
import { withCeiling } from "../peers/ceiling/ceiling.js";
import { summarize } from "../summary.js";

/** A load on Baton, in turns with the ceiling on the same kind of store. */
export function besideCeiling(load, options) {
  return withServer(options, (server) =>
    withCeiling(options.db, (ceiling) =>
      withLoad(load, ceiling, options, (playCeiling) =>
        withLoad(load, server, options, async (playOwn) => {
          const [limits, own, ratios] = await inTurns([playCeiling, playOwn], options);
          const figures = [
            summarize(load.title, load.unit, own),
            summarize("The ceiling", load.unit, limits),
            summarize("Over the ceiling's", "times", ratios),
          ];
          return { title: server.name, figures };
        }),
      ),
    ),
  );
}
