import { randomUUID } from "node:crypto";
import { describe, vi } from "vitest";
import { elements, S3Requests } from "../../src/server/s3/requests.ts";

/** `.ci/database start s3` prints one. */
const S3_URL = process.env.TEST_S3_URL;

/** Skipped without a server, except in CI. */
export const describeS3 = (suite) => describe.skipIf(!S3_URL && !process.env.CI)("S3", suite);

/** An empty prefix in a real bucket, with the variables that reach it. */
export async function newPrefix() {
  const { origin, username, password } = new URL(S3_URL);
  const env = { AWS_ENDPOINT_URL: origin, AWS_ACCESS_KEY_ID: username, AWS_SECRET_ACCESS_KEY: password };
  const location = `s3://baton-tests/${randomUUID()}/a b+ü`;
  const requests = new S3Requests(location, env);
  // A server that has just started takes a while to make its first bucket and volume.
  await vi.waitFor(
    async () => {
      await requests.ask({ method: "HEAD" }).catch(() => requests.ask({ method: "PUT" }));
    },
    { timeout: 40_000, interval: 500 },
  );
  const list = async (query) =>
    elements((await requests.ask({ method: "GET", query: { ...query, prefix: requests.prefix } })).xml, "Key").map(
      (key) => key.split("/").at(-1),
    );
  return {
    location,
    env,
    requests,
    objects: async () => (await list({ "list-type": "2" })).filter((key) => key !== "health"),
    unfinished: () => list({ uploads: "" }),
  };
}
