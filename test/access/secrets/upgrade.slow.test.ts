import { expect, onTestFinished, test } from "vitest";
import { describeReleases } from "../../upgrade/releases.ts";
import { openSite } from "../../upgrade/site.ts";
import { CREDS, PASSWORD, TRACE } from "./rig.ts";

describeReleases((release) => {
  test("a part of a secret that the release stored is masked and no longer found, and a task still gets it", async () => {
    const site = await openSite(release, "SQLite", onTestFinished);
    await site.call("PUT", "/v1/secrets/creds", { value: CREDS });
    const parse = 'tasks:\n  parse: { script: "return JSON.parse(secrets.creds)" }\n';
    await (await site.start("ended", `${parse}outputs: { got: "\${{ tasks.parse.output }}" }`)).ended();
    const use = '  use: { worker: { queue: jobs, input: "${{ tasks.parse.output }}" } }\nedges: [parse -> use]';
    const going = await site.start("going", parse + use);
    await going.reached("use");
    await site.upgrade("SIGKILL");

    expect(await site.get(`/v1/runs?text=${PASSWORD}`)).toEqual([]);
    expect(await site.get("/v1/runs?flow=ended")).toMatchObject([{ output: { got: { password: "***" } } }]);
    expect(await site.work("jobs", { echo: PASSWORD })).toEqual(JSON.parse(CREDS));
    expect(JSON.stringify(await going.ended())).not.toMatch(TRACE);
  });
});
