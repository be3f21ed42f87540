import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, createWriteStream, rmSync, statSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { AwsV4Signer } from "aws4fetch";
import { temporaryFolder, usageOf, withBaton } from "../baton.js";
import { Connection } from "../connection.js";
import { summarize } from "../summary.js";
import { startAgent } from "./copy.js";

const MB = 1_000_000;
const AWS = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("AWS_")));

async function askBucket(method, location, file) {
  const { url, headers } = await new AwsV4Signer({
    method,
    url: location.replace("s3:/", AWS.AWS_ENDPOINT_URL),
    headers: file && { "content-length": statSync(file).size },
    service: "s3",
    region: AWS.AWS_REGION,
    accessKeyId: AWS.AWS_ACCESS_KEY_ID,
    secretAccessKey: AWS.AWS_SECRET_ACCESS_KEY,
    sessionToken: AWS.AWS_SESSION_TOKEN,
  }).sign();
  const request = (url.protocol === "https:" ? https : http).request(url, {
    method,
    headers: Object.fromEntries(headers),
  });
  const sending = file ? pipeline(createReadStream(file, { highWaterMark: 2 ** 20 }), request) : request.end();
  const [[response]] = await Promise.all([once(request, "response"), sending]);
  if (response.statusCode >= 300) throw new Error(`The bucket answered ${method} with ${response.statusCode}`);
  return response;
}

/** One PUT from a file and one GET to a file, with no checksum. */
async function plain(blobs, from, to) {
  const [object, startMs] = [`${blobs}/${randomUUID()}`, performance.now()];
  (await askBucket("PUT", object, from)).resume();
  await pipeline(await askBucket("GET", object), createWriteStream(to, { highWaterMark: 2 ** 20 }));
  const seconds = (performance.now() - startMs) / 1000;
  (await askBucket("DELETE", object)).resume();
  rmSync(to);
  return seconds;
}

/** A peak never falls, so each round has processes of its own. */
function throughBaton(db, blobs, from, to) {
  async function measure({ name, url, key, usage }) {
    const connection = new Connection(url, key);
    const ask = async (...request) => JSON.parse(await connection.request(...request));
    const agents = [await startAgent(connection, url, "sender"), await startAgent(connection, url, "receiver")];
    try {
      const tasks = {
        make: { agent: "sender", run: ["ln", from, "big"], output_files: ["big"] },
        use: { agent: "receiver", run: ["mv", "big", to], input_files: { big: "${{ tasks.make.files.big }}" } },
      };
      await ask("POST", "/v1/flows", { file: "pass.yaml", source: JSON.stringify({ tasks }) });
      let run = await ask("POST", "/v1/runs", { flow: "pass" });
      while (!run.endedAt) run = await ask("GET", `/v1/runs/${run.id}?waitMs=30000`);
      if (run.status !== "succeeded") throw new Error(`The run ${run.status}: ${run.error}`);
      const peaks = (await Promise.all([usage(), ...agents.map(usageOf)])).map(({ peakBytes }) => peakBytes / MB);
      execFileSync("cmp", [from, to]);
      rmSync(to);
      // This has the server empty the bucket again.
      await connection.request("POST", `/v1/runs/${run.id}/erase`, {});
      return { name, seconds: (Date.parse(run.endedAt) - Date.parse(run.startedAt)) / 1000, peaks };
    } finally {
      connection.close();
      for (const agent of agents) agent.kill("SIGKILL");
    }
  }
  return withBaton(db, measure, { args: ["--blobs", blobs], env: AWS });
}

/** One file of random bytes passes between tasks on two agents, in turn with a plain upload and download. */
export async function s3({ size = 1000, db, blobs, rounds }) {
  if (!blobs || !AWS.AWS_ENDPOINT_URL) throw new Error("The workload s3 needs --blobs and AWS_ENDPOINT_URL.");
  const [from, to] = ["from", "to"].map((name) => join(temporaryFolder(), name));
  execFileSync("dd", ["if=/dev/urandom", `of=${from}`, `bs=${MB}`, `count=${size}`, "conv=fsync"], { stdio: "ignore" });
  const results = [];
  while (results.length < rounds)
    results.push({ plain: await plain(blobs, from, to), ...(await throughBaton(db, blobs, from, to)) });
  rmSync(from);
  const figure = (label, unit, of) => summarize(label, unit, results.map(of));
  return {
    title: `${size.toLocaleString("en-US")} MB between agents through S3: ${results[0].name}`,
    figures: [
      figure("A plain upload and download", "s", ({ plain }) => plain),
      figure("Through Baton", "s", ({ seconds }) => seconds),
      figure("Baton's time over the plain one", "times", ({ plain, seconds }) => seconds / plain),
      ...["Server", "Sender", "Receiver"].map((who, at) =>
        figure(`${who}'s peak memory`, "MB", ({ peaks }) => peaks[at]),
      ),
    ],
  };
}
