import { expectLimit, expectSame, onBoth, saveEcho } from "../dialects.js";
import { MB, range, rows } from "../payloads.js";

/** The request must get a 4xx that names the limit, quickly and in little memory. */
export function expectRefused(trial, request, limit) {
  return trial.refusal(request[2].length, async () => {
    const { status, text } = await trial.client.send(...request);
    if (status < 400 || status >= 500)
      throw new Error(`Past the limit ${limit}, the answer is ${status}: ${text.slice(0, 200)}`);
    expectLimit(text, limit);
  });
}

export const brackets = (depth) => "[".repeat(depth) + "]".repeat(depth);

export const BODIES = {
  ...onBoth("four-bodies", "Four 10 MB bodies at once", (api) => ({
    prepare: ({ client }) => saveEcho(client, api, "echo"),
    async run(trial) {
      const { client } = trial;
      const request = api.starting("echo", JSON.stringify({ tag: "large", data: rows(10 * MB) }));
      await trial.timed("Until all were answered", () => Promise.all(range(4, () => client.request(...request))));
      expectSame("The output", await client.outputOf("echo"), { tag: "large" });
      expectSame("The number of runs that succeeded", await client.count("echo", "succeeded"), 4);
    },
  })),
  ...onBoth("brackets", "Five million nested brackets", (api) => ({
    prepare: ({ client }) => saveEcho(client, api, "echo"),
    async run(trial) {
      await expectRefused(trial, api.starting("echo", `{"tag":1,"data":${brackets(5_000_000)}}`), "json-depth");
      expectSame("The number of runs", await trial.client.count("echo"), 0);
    },
  })),
};
