import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { Agent } from "../../agent/agent.ts";
import { openWorkFolder } from "../../agent/work-folder.ts";
import { ServerRefusal } from "../../client/http.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { createDataFolder } from "../../server/data-folder.ts";
import { ENROLLED, type Enrolled } from "../../service/agents/protocol.ts";
import { isLoopback } from "../../tasks/loopback.ts";
import { labelsText, USER_NAME } from "../../tasks/placement.ts";
import { accountFor } from "../../tasks/users/accounts.ts";
import { Client } from "../client.ts";
import { printAnswer, printNote } from "../output.ts";
import { onStopSignal } from "../signals.ts";
import type { OptionsOf } from "../usage/table.ts";

/** Returns once a signal has stopped it. */
export async function agent(options: OptionsOf<"agent">): Promise<void> {
  const { server, slots, data, allowUser: allowed = [] } = options;
  const misnamed = allowed.find((user) => !USER_NAME.test(user));
  if (misnamed) throw new Refusal("invalid", `--allow-user takes a user's name, which "${misnamed}" is not.`);
  const { protocol, hostname: serverHost } = new URL(server);
  if (protocol === "http:" && !isLoopback(serverHost))
    printNote("Commands and secrets cross the network unencrypted. Use an https:// server.");
  const { name, key } = await identity(options);
  const client = new Client(options, key);
  const lendsFolders = allowed.length > 0 && process.getuid?.() === 0;
  const running = new Agent({
    post: (...call) => client.ask(...call),
    transfers: client,
    workDir: lendsFolders ? await openWorkFolder(data, printNote) : resolve(data, "work"),
    users: { allowed, usable: await usableOf(allowed), lendsFolders },
    slots,
    note: printNote,
    onConnected: () => printAnswer(options, { name, server }, () => `The agent ${name} is connected to ${server}`),
  });
  const stopListening = onStopSignal((isRepeat) => {
    printNote(
      isRepeat ? "Stopping what still runs." : "Stopping once what runs has ended. Press Ctrl-C again not to wait.",
    );
    void running.stop(isRepeat ? 0 : options.drain);
  });
  try {
    await running.run();
  } catch (error) {
    if (!(error instanceof ServerRefusal && error.status === 401)) throw error;
    const advice = `To enrol it again, delete ${identityFile(data)} and give a new --token.`;
    throw new Refusal(
      "unauthorized",
      `${server} does not know the agent ${name}, which may have been removed. ${advice}`,
    );
  } finally {
    stopListening();
  }
}

/** The others stay allowed, since an account may be made later. */
async function usableOf(allowed: string[]): Promise<string[]> {
  const usable: string[] = [];
  for (const user of allowed)
    await accountFor(user, allowed).then(
      () => usable.push(user),
      ({ message }: Error) => printNote(`${message}. Commands with that user will fail.`),
    );
  return usable;
}

function identityFile(data: string): string {
  return resolve(data, "agent.json");
}

function readIdentity(file: string): Enrolled {
  const text = readFileSync(file, "utf8");
  try {
    return ENROLLED.parse(JSON.parse(text));
  } catch {
    throw new Refusal("invalid", `${file} is damaged. Delete it, remove the agent, and enrol it with a new --token.`);
  }
}

/** Enrols at the first start. The same command line then works at every later one, although its token is used up. */
async function identity(options: OptionsOf<"agent">): Promise<Enrolled> {
  const { token, name, label: labels, data } = options;
  const file = identityFile(data);
  if (existsSync(file)) {
    const known = readIdentity(file);
    if ((name ?? known.name) !== known.name)
      throw new Refusal("invalid", `${file} is that of the agent ${known.name}. Give another agent its own --data.`);
    if (labels && labelsText(labels) !== labelsText(known.labels))
      printNote(
        `--label counts only when an agent enrols. An admin changes labels with "baton agents label ${known.name}".`,
      );
    if (token) printNote(`--token is not used, since ${file} has enrolled as ${known.name} already.`);
    return known;
  }
  if (!token)
    throw new Refusal("invalid", 'The first start needs --token, which an admin makes with "baton agents token".');
  // A folder that cannot be written must not use up the token.
  createDataFolder(data);
  const client = new Client(options, token.trim());
  const enrolled = await client.ask("POST /v1/agent/enrol", { token, name, labels, host: hostname() });
  writeFileSync(file, `${JSON.stringify(enrolled)}\n`, { mode: 0o600, flush: true });
  return enrolled;
}
