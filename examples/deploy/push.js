// node push.js COMMIT [DELIVERY]: sends the webhook as a Git host would, and prints the run's id.
import { createHmac, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";

const [commit, delivery = randomUUID()] = process.argv.slice(2);
const server = process.env.BATON_SERVER ?? readFileSync(".baton/server.url", "utf8").trim();
const body = JSON.stringify({ after: commit, pusher: { name: "dev" } });
const hmac = createHmac("sha256", process.env.BATON_SECRET_DEPLOY ?? "").update(body);
const headers = { "x-hub-signature-256": `sha256=${hmac.digest("hex")}`, "x-github-delivery": delivery };
const response = await fetch(`${server}/v1/hooks/deploy/push`, { method: "POST", headers, body });
const { run, message } = await response.json();
if (response.ok) console.log(run);
else console.error(message);
process.exitCode = response.ok ? 0 : 1;
