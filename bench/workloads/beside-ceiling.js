import { withServer } from "../baton.js";
import { measureInTurns, withLoad } from "../loads/loads.js";
import { withCeiling } from "../peers/ceiling/ceiling.js";
import { summarize } from "../summary.js";

/** A load on Baton, in turns with the ceiling on the same kind of store. */
export function besideCeiling(load, options) {
  return withServer(options, (server) =>
    withCeiling(options.db, (ceiling) =>
      withLoad(load, ceiling, options, (playCeiling) =>
        withLoad(load, server, options, async (playOwn) => {
          const [limit, own] = await measureInTurns(load, [playCeiling, playOwn], options);
          const ratios = own.samples.map((value, round) => value / limit.samples[round]);
          const figures = [own, { ...limit, name: "The ceiling" }, summarize("Over the ceiling's", "times", ratios)];
          return { title: server.name, figures };
        }),
      ),
    ),
  );
}
