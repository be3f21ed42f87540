import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../../scripts/project.js";
import { HOSTING } from "../../src/cli/usage/hosting.ts";
import { DEFAULT_GRACE_MS } from "../../src/flow/verbs/run.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const optionsOf = (command) => HOSTING[command].slice(1);
const stopSecondsOf = (command) =>
  (optionsOf(command).find(({ long }) => long === "--drain").defaultValue + DEFAULT_GRACE_MS) / 1000;

test.each([
  ["Dockerfile", "serve"],
  ["deploy/compose.yaml", "serve"],
  ["deploy/baton.service", "serve"],
  ["deploy/baton-agent.service", "agent"],
])("%s sets only variables that baton %s reads", (file, command) => {
  const variables = read(file).match(/BATON_\w+/g);
  expect(optionsOf(command).map(({ envVar }) => envVar)).toEqual(expect.arrayContaining(variables));
});

test.each([
  ["deploy/baton.service", "serve"],
  ["deploy/baton-agent.service", "agent"],
])("%s lets the commands under way end", (file, command) => {
  const unit = read(file);
  expect(unit).toContain(`\nExecStart=baton ${command}\n`);
  expect(unit).toContain("\nKillMode=mixed\n");
  expect(Number(/^TimeoutStopSec=(\d+)s$/m.exec(unit)[1])).toBeGreaterThan(stopSecondsOf(command));
});

test("Compose's servers share a store and a secrets key, drain, and are published on loopback only", () => {
  const { one, two, postgres } = parse(read("deploy/compose.yaml"), { merge: true }).services;
  expect({ ...two.environment, BATON_PORT: one.environment.BATON_PORT }).toEqual(one.environment);
  for (const { environment, secrets, ports, stop_grace_period } of [one, two]) {
    expect(environment.BATON_SECRETS_KEY).toBe(`/run/secrets/${secrets[0]}`);
    expect(ports).toEqual([`127.0.0.1:${environment.BATON_PORT}:${environment.BATON_PORT}`]);
    expect(Number(/^(\d+)s$/.exec(stop_grace_period)[1])).toBeGreaterThan(stopSecondsOf("serve"));
  }
  expect(postgres.ports).toBeUndefined();
  expect(postgres.environment.POSTGRES_PASSWORD).toMatch(/^\$\{POSTGRES_PASSWORD:\?/);
});
