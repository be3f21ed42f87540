import { checkJoined, defineFork, forkInput } from "../../loads/wide.js";
import { CONDUCTOR, expectSame, FLOW } from "../dialects.js";

const WIDTH = 50_000;
const EACH = {
  inputs: { parts: {} },
  tasks: {
    all: {
      each: {
        in: "${{ inputs.parts }}",
        parallel: true,
        tasks: { part: { worker: { queue: "part", input: "${{ item }}" } } },
      },
    },
  },
  outputs: { parts: "${{ tasks.all.output }}" },
};

export const saveWide = (client, api) => api.save(client, "wide", api === FLOW ? EACH : defineFork("part"));

/** Opens that many worker tasks at once in one run, and answers them all. */
export async function playWide(trial, api, width) {
  const { client } = trial;
  await trial.timed("The start", () => api.start(client, "wide", forkInput(width)));
  await trial.timed("Answering every task", async () => {
    for (let [left, results] = [width, []]; left > 0 || results.length > 0; left -= results.length) {
      const claim = left > 0 ? { queue: "part", count: 1000, waitMs: 1000 } : {};
      const answer = await client.post("/v1/work", { ...claim, results });
      expectSame(
        "A result that was not stored",
        answer.results.find(({ fate }) => fate !== "stored"),
        undefined,
      );
      results = answer.tasks.map(({ attempt, claim, input }) => ({
        attempt,
        claim,
        status: "succeeded",
        output: { n: input.n },
      }));
    }
  });
  const output = await client.outputOf("wide");
  checkJoined(api === FLOW ? output.parts : output, width);
}

const wide = (api, title) => ({
  title,
  seconds: 60,
  prepare: ({ client }) => saveWide(client, api),
  run: (trial) => playWide(trial, api, WIDTH),
});

export const WIDE = {
  "wide-fork": wide(CONDUCTOR, "A Conductor fork 50,000 wide"),
  "wide-each": wide(FLOW, "An each with 50,000 items at once"),
};
