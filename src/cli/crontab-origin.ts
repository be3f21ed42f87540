import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { isAbsolute, resolve } from "node:path";
import type { Origin } from "../flow/crontab/convert.ts";
import { Refusal } from "../runtime/refusal.ts";
import { isZone } from "../triggers/zone.ts";

const SYSTEM_PLACE = /\/(etc\/crontab|cron\.d\/[^/]+)$/;
const USER_PLACE = /\/var\/(?:spool\/cron(?:\/crontabs|\/tabs)?|cron\/tabs|at\/tabs)\/([A-Za-z_][\w.@-]*)$/;

/** What a crontab leaves unsaid, as this host and the file's place give it. */
export function originOf(file: string, givenZone: string | undefined): Origin {
  const zone = givenZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
  if (!isZone(zone))
    throw new Refusal("invalid", `Unknown time zone "${zone}". Give --zone one such as Europe/Berlin.`);
  const path = resolve(file);
  const owner = USER_PLACE.exec(path)?.[1];
  // The shell also knows its own commands, and users who are not in /etc/passwd.
  const [expandHome, findProgram] = [askShell('eval echo "~$1"'), askShell('command -v "$1"')];
  return {
    zone,
    setsZone: givenZone !== undefined,
    reader: { name: userInfo().username, home: homedir() },
    place: SYSTEM_PLACE.test(path) ? { kind: "system" } : owner ? { kind: "user", owner } : undefined,
    host: {
      homeOf: (user) => (expandHome(user).startsWith("/") ? expandHome(user) : undefined),
      hasProgram: (name) => name === "source" || findProgram(name) !== "",
      hasFolder: (folder) => isAbsolute(folder) && existsSync(`${folder}/`),
    },
  };
}

/** It is asked only of words that have the form of a user's name, and once for each. */
function askShell(script: string): (word: string) => string {
  const answers = new Map<string, string>();
  return (word) => {
    const answer = answers.get(word) ?? spawnSync("/bin/sh", ["-c", script, "sh", word], { encoding: "utf8" }).stdout;
    answers.set(word, answer);
    return answer.trimEnd();
  };
}
