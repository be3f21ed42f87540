// Stores each value of the JSON file that it is given under its name, and prints what it then learns of secrets.
import { readFileSync } from "node:fs";
import { orkesConductorClient, SecretClient } from "@io-orkes/conductor-javascript";

const [whoseFetch, file] = process.argv.slice(2);
const secrets = new SecretClient(await orkesConductorClient({}, whoseFetch === "Node's" ? fetch : undefined));
for (const [name, value] of Object.entries(JSON.parse(readFileSync(file, "utf8"))))
  await secrets.putSecret(name, value);
const before = await secrets.secretExists("gone");
await secrets.deleteSecret("gone");
const refusal = await secrets.getSecret("plain").catch((error) => error.message);
console.log(JSON.stringify([before, await secrets.secretExists("gone"), await secrets.listAllSecretNames(), refusal]));
process.exit();
