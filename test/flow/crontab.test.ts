import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { DEFAULT_LIMITS } from "../../src/expressions/limits.ts";
import { convertCrontab } from "../../src/flow/crontab/convert.ts";
import { labelOf } from "../../src/flow/crontab/label.ts";
import { commandExecutor } from "../../src/tasks/command/command.ts";
import { play } from "../engine/harness.ts";
import { tempFolder } from "../support/folder.ts";
import { start } from "../tasks/context.ts";

const ORIGIN = {
  zone: "Europe/Berlin",
  setsZone: false,
  reader: { name: "ops", home: "/home/ops" },
  host: {
    homeOf: (user) => ({ root: "/root", deploy: "/srv/deploy", sync: "/bin" })[user],
    hasProgram: (name) => ["echo", "cd", "php", "git", "sync"].includes(name),
    hasFolder: (path) => path !== "/gone",
  },
};
const convert = (text, origin = {}) => convertCrontab(text, { ...ORIGIN, ...origin });
const flowsOf = (...args) => convert(...args).flows.map(({ text }) => parse(text));
const told = (remarks) => remarks.map(({ line, message }) => `${line}: ${message}`);

describe("a converted job does what the shell does", () => {
  // Each row is what follows the times, then the command and stdin that cron makes of it.
  test.each([
    ['pwd; echo ~ "$HOME"', 'pwd; echo ~ "$HOME"'],
    ["echo 'a: b' \"#c\" {d} # rest", "echo 'a: b' \"#c\" {d}"],
    ["printf '\\%s\\n' 100\\%", "printf '%s\\n' 100%"],
    ["cat%one%%two\\%\\n ", "cat", "one\n\ntwo%\\n \n"],
    ["cat%one%", "cat", "one\n"],
    ["wc -c%", "wc -c"],
    ["cat; echo \\\\%in", "cat; echo \\\\", "in\n"],
    ["printf '<\\%s>' a\\ ", "printf '<%s>' a\\ "],
    ["echo '${{ run.id }} $${{'; cat%${{ 1 }}", "echo '${{ run.id }} $${{'; cat", "${{ 1 }}\n"],
    ['echo "[$SPACED][$BARE][$EMPTY][$ZEROS][$RAW]"', 'echo "[$SPACED][$BARE][$EMPTY][$ZEROS][$RAW]"'],
    ["-n echo é😀; exit 3", "echo é😀; exit 3"],
  ])("%s", async (written, command, input = "") => {
    const home = tempFolder();
    const variables = `HOME=${home}\nSPACED = " a "\nBARE= b  c \nEMPTY=''\nZEROS=007\nRAW=$HOME %\${{ x }}\n`;
    const env = { HOME: home, SPACED: " a ", BARE: "b  c", EMPTY: "", ZEROS: "007", RAW: "$HOME %${{ x }}" };
    const [{ text }] = convert(`${variables}@daily ${written}\n`, { place: { kind: "user" } }).flows;
    const executor = commandExecutor({ workDir: home, limits: DEFAULT_LIMITS });
    const { outcome, logs } = start(executor, (await play(text)).latest("job").input);
    const { status } = await outcome;
    const shell = spawnSync("/bin/sh", ["-c", command], { cwd: home, env, input, encoding: "utf8" });
    expect(shell.stdout).not.toBe("");
    expect([logs.stdout, status]).toEqual([shell.stdout, shell.status === 0 ? "succeeded" : "failed"]);
  });
});

test("a job becomes a whole flow", () => {
  const crontab = "MAILTO=a@example.com, b@example.com\n\n# Dumps\n# the shop\n30 2 * * 1-5 ~/bin/dump.sh\n";
  expect(flowsOf(crontab)).toEqual([
    {
      description: "Dumps the shop",
      triggers: {
        cron: { schedule: { cron: "30 2 * * MON-FRI", zone: "Europe/Berlin", overlap: "allow" } },
        manual: { manual: {} },
      },
      tasks: {
        job: {
          run: "~/bin/dump.sh",
          cwd: "/home/ops",
          env: {
            SHELL: "/bin/sh",
            PATH: expect.stringMatching(/^\/usr\/bin:\/bin:/),
            HOME: "/home/ops",
            MAILTO: "a@example.com, b@example.com",
            LOGNAME: "ops",
            USER: "ops",
          },
        },
      },
      alerts: { mailto: { mail: ["a@example.com", "b@example.com"], on: "failed" } },
    },
  ]);
});

test("a variable holds for the jobs below it, until it is set again", () => {
  const [first, second, third] = flowsOf(
    "@daily ./a\nSHELL=/bin/bash\nPATH=/opt\nTZ=Asia/Tokyo\nLOGNAME=x\nMAILTO=a@example.com\n@daily ./b\n" +
      'PATH=/bin\nCRON_TZ=America/Lima\nMAILTO=""\n@daily ./c\n',
    { setsZone: true },
  );
  expect(first.tasks.job).toMatchObject({ run: "./a", env: { TZ: "Europe/Berlin" } });
  expect(second.tasks.job).toMatchObject({
    run: ["/bin/bash", "-c", "./b"],
    env: { PATH: "/opt", TZ: "Asia/Tokyo", LOGNAME: "ops" },
  });
  expect([second, third].map((flow) => flow.triggers.cron.schedule.zone)).toEqual(["Europe/Berlin", "America/Lima"]);
  expect([third.tasks.job.env.PATH, third.alerts]).toEqual(["/bin", undefined]);
});

test.each([
  ["# Edit this file\n# m h  dom mon dow   command\n", undefined],
  ["# Old\n#0 1 * * * ./old\n# New\n", "New"],
  ["#TOKEN=abc\n", undefined],
  ["# Far above\n\n", undefined],
  ["#####\n## Loads ${{ x }}: all\n#----\n", "Loads ${{ x }}: all"],
])("the comments %j describe a job as %j", (comments, description) => {
  expect(flowsOf(`${comments}@daily ./a\n`)[0].description).toBe(description);
});

test("a byte order mark, CRLF, tabs and indentation change nothing", () => {
  const plain = convert("# Loads\nA=1\n0 1 * * * ./load now\n");
  expect(plain.flows).toHaveLength(1);
  expect(convert("\ufeff# Loads \r\n A=1 \r\n\t-0\t1  * * *\t./load now \r\n")).toEqual(plain);
});

test("each line that is not converted is told with its reason, and stops no other", () => {
  const lines = [
    ["@reboot ./a", "No trigger fires at boot"],
    ["0 0 30 2 * ./a", "never fires"],
    ["0 0 * * *", "no command"],
    ["0 0 * * * %text", "no command"],
    ["0 0 12 * * ? ./a", "more than cron's five"],
    ["0 0 * * ./a", 'The weekday "./a"'],
    ["export A=1", "neither NAME=value"],
    ["a.b=1", "letters, digits and _"],
    ["0 0 * * * ./a \\", "does not join lines"],
    ["0 0 * * * -x ./a", "begins with an option"],
  ];
  const text = `${lines.map(([line]) => line).join("\n")}\n@daily ./good\nCRON_TZ=Berlin\n@daily ./a\n`;
  const { flows, skipped } = convert(text);
  expect(flows.map(({ line }) => line)).toEqual([11]);
  expect(skipped).toEqual([
    ...lines.map(([, reason], index) => ({ line: index + 1, message: expect.stringContaining(reason) })),
    { line: 13, message: expect.stringContaining('Did you mean "Europe/Berlin"?') },
  ]);
});

test.each([
  ["DB_PASSWORD=hunter2\n@daily ./a\n", "1: DB_PASSWORD looks like a secret"],
  ["DB=postgres://app:hunter2@db/shop\n@daily ./a\n", "1: DB looks like a secret"],
  ["@daily PGPASSWORD=hunter2 ./a\n", "1: The command seems to hold a secret"],
  ["@daily /bin/mysqldump -u app -phunter2\n", "1: The command seems to hold a secret"],
  ...[
    "./sync --db-password hunter2",
    "curl -fsSu admin:hunter2 https://example.com",
    "curl -H 'X-Api-Key: hunter2' https://example.com",
    "sshpass -p hunter2 rsync a b",
    "redis-cli -a hunter2 save",
    "DB_PASS='hunter2' ./a",
  ].map((command) => [`@daily ${command}\n`, "1: The command seems to hold a secret"]),
  ["PATH=$HOME/bin:$PATH\n@daily ./a\n", "1: Cron expands no $ or ~ in PATH"],
  ["A=1 # one\n@daily ./a\n", "1: As in cron, A keeps the rest of its line"],
  ["MAILTO=root\n@daily ./a\n", "1: No mail goes to root"],
  ["MAILTO=a@example.com\n@daily ./a\n", "1: Cron mailed all output"],
  ["TZ=UTC\n@daily ./a\n", "1: TZ reaches only the commands"],
  ["CRON_TZ=UTC\n@daily ./a\n", "1: The jobs below fire in UTC"],
  ["RANDOM_DELAY=5\n@daily ./a\n", "1: RANDOM_DELAY has no effect"],
  ["HOME=/gone\n@daily ./a\n", "2: It runs in /gone"],
  ["@daily ./a $(date +%F)\n", "1: As in cron, the command ends at the first %"],
  ["@daily ./a \\\\\n", "1: The shell is given"],
  ["~ 0 * * * ./a\n", "1: Cron drew a time"],
  ["0 0 */2 * 1 ./a\n", "1: As in cron, a day must match both"],
  ["@daily ./a\n@daily app ./b\n", '2: "app" is taken as the program'],
  ["@daily ./a", "1: No line break follows it"],
])("%j gets a note", (text, note) => {
  const { flows, notes } = convert(text);
  expect(told(notes)).toEqual([expect.stringContaining(note)]);
  expect(told(notes)[0]).not.toContain("hunter2");
  expect(flows[0].hasSecret).toBe(text.includes("hunter2"));
});

test.each(['./a --password "$DB"', "./a --password-file x", 'curl -u "me:$DB" x', "./a --no-password --all"])(
  "%s holds no secret",
  (command) => expect(convert(`@daily ${command}\n`, { place: { kind: "user" } }).notes).toEqual([]),
);

describe("the user column", () => {
  test.each([
    ["@daily root ./a\n@daily app ./b\n", "system"],
    ["@daily deploy php a.php\n", "system"],
    ["@daily php /srv/a.php\n", "user"],
    ["@daily git -C /srv pull\n", "user"],
    ["@daily backup\n", "user"],
    ["# baton: system crontab\n@daily git ./a\n", "system"],
    ["@daily git pull\n#Baton: User crontab\n", "user"],
  ])("%j is a %s crontab", (text, kind) => {
    expect(convert(text).kind).toBe(kind);
  });

  test.each([
    ["@daily app ./a\n", '"app" on line 1 may be a user or a program'],
    ["@daily git ./a\n", '"git" on line 1 may be'],
    ["@daily sync ./a\n", '"sync" on line 1 may be'],
    ["@daily ./a\n@daily root ./b\n", '"root" on line 2 is a user, but line 1 has none'],
  ])("%j is refused", (text, message) => {
    expect(() => convert(text)).toThrow(message);
  });

  test("a system job runs in its user's home, and needs a user who has one", () => {
    const text = "@daily deploy ./a\n@daily ./b\n@daily app ./c\nHOME=/srv\n@daily app ./d\n";
    const { flows, skipped } = convert(text, { place: { kind: "system" } });
    expect(flows.map(({ text }) => parse(text).tasks.job)).toMatchObject([
      { run: "./a", cwd: "/srv/deploy", env: { LOGNAME: "deploy" } },
      { run: "./d", cwd: "/srv" },
    ]);
    expect(told(skipped).join("\n")).toMatch(/^2: .* needs a user.*\n3: .* no home folder of app.*$/);
  });

  test("a crontab in cron's spool is its owner's", () => {
    const [{ tasks }] = flowsOf("@daily ./a\n", { place: { kind: "user", owner: "deploy" } });
    expect([Object.keys(tasks), tasks.job.cwd]).toEqual([["check_user", "job"], "/srv/deploy"]);
  });
});

test("names are unique, and do not change when other lines do", () => {
  const namesOf = (text) => convert(text).flows.map(({ name }) => name);
  const names = namesOf("@daily ./load a/1\n@daily ./load a/2\n@hourly ./load a/1\nA=1\n@daily ./load a/1\n");
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(/^load-[\da-f]{6}(-2)?$/);
  expect(namesOf("@weekly ./new\n# Moved\n@hourly ./load a/1\n@daily ./load a/2\n").slice(1)).toEqual([
    names[2],
    names[1],
  ]);
});

test.each([
  ["/usr/local/bin/Backup_DB.sh --full >> /var/log/b.log 2>&1", "backup-db"],
  ["cd /srv/app && /usr/bin/php8.2 artisan schedule:run", "artisan-schedule-run"],
  ["test -x /usr/bin/certbot && certbot renew", "certbot-renew"],
  ["A=1 nice -n 10 flock -n /tmp/x.lock python3 sync.py", "sync"],
  ['bash -c "$HOME/prüfen.sh"', "prüfen"],
  ["/bin/bash -l -c 'cd /srv && bundle exec rake feeds:refresh'", "rake-feeds-refresh"],
  ["[ -x /opt/clean ] && if [ ! -d /run/x ]; then /opt/clean; fi", "clean"],
  ["perl -e 'sleep int(rand(60))' && certbot -q renew", "certbot"],
  ["pgrep -x relay || nohup relay &", "relay"],
  [":", "job"],
])("%j is named %s", (command, label) => {
  expect(labelOf(command)).toBe(label);
});
