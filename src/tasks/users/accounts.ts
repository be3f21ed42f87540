import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { USER_NAME } from "../placement.ts";

export type Account = { name: string; uid: number; gid: number; home: string };

/** Whom an agent's commands may run as. */
export interface Users {
  allowed: string[];
  /** Those that it could change to when it started. */
  usable: string[];
  /** Other users get the runs' folders at times. */
  lendsFolders: boolean;
}

/** The shell asks the system's name service, which may be LDAP. `USER_NAME` has no character that it would act on. */
const LOOK_UP = 'id -u "$1" && id -g "$1" && eval "echo ~$1"';
/** All that another user's command gets of the agent's variables, which may hold the agent's credentials. */
const INHERITED = /^(PATH|TZ|LANG|LANGUAGE|LC_\w+)$/;

function isOwn({ uid }: Account): boolean {
  return uid === process.getuid?.();
}

/** The account, unless it is this process's own. */
export function otherUser(account: Account | undefined): Account | undefined {
  return account && !isOwn(account) ? account : undefined;
}

/** Throws the reason if this process may not run a command as that user. A server has no `allowed`. */
export async function accountFor(name: string, allowed: string[] | undefined): Promise<Account> {
  if (!allowed) throw new Error("Only an agent runs a command as another user");
  if (!allowed.includes(name) || !USER_NAME.test(name))
    throw new Error(`This agent does not allow the user "${name}". Start it with --allow-user ${name}`);
  const { stdout } = await promisify(execFile)("/bin/sh", ["-c", LOOK_UP, "sh", name]).catch(
    (error: { code?: unknown }) => {
      throw error.code === 1 ? new Error(`There is no user "${name}" on this agent's host`) : error;
    },
  );
  const [uid, gid, home = "/"] = stdout.split("\n");
  const account = { name, uid: Number(uid), gid: Number(gid), home };
  if (isOwn(account) || process.getuid?.() === 0) return account;
  throw new Error(`This agent cannot change to the user "${name}", since it does not run as root`);
}

/** What a command of this account begins with, given the agent's own variables. */
export function variablesOf(account: Account, own: [string, string | undefined][]): [string, string | undefined][] {
  const inherited = own.filter(([name]) => isOwn(account) || INHERITED.test(name));
  return [...inherited, ["HOME", account.home], ["USER", account.name], ["LOGNAME", account.name]];
}
