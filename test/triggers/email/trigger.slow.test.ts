import { createHash, randomBytes } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { systemClock } from "../../../src/runtime/clock.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { tempFolder } from "../../support/folder.ts";
import { openRig } from "../rig.ts";
import { newAccount, relayTo } from "./account.ts";
import { about, mail, withFile } from "./mails.ts";

const LONG_AGO = new Date("2020-01-01");
const poll = (read) => expect.poll(read, { interval: 20, timeout: 12_000 });
const flowOn = (email, rules = {}, rest = {}) =>
  JSON.stringify({ triggers: { t: { email, ...rules } }, tasks: { note: { set: { done: true } } }, ...rest });
const READS_FILE = {
  tasks: { read: { run: "cat *", parse: "text", input_files: "${{ trigger.email.attachments }}" } },
  outputs: { content: "${{ tasks.read.output }}" },
};

/** The mail server dates what arrives, so this one has the real time too. */
async function open(options = {}) {
  const rig = await openRig({ clock: systemClock, ...options });
  const entries = async (flow = "f") =>
    (await rig.record(`${flow}/t`)).map(
      ({ outcome, subject }) => `${outcome} ${subject.replace("ann@example.com: ", "")}`,
    );
  const problem = async () => (await rig.get("/v1/triggers/f/t")).problem;
  const output = async (n = 0) => (await rig.get(`/v1/runs/${(await rig.runs("f"))[n]?.id}`)).output;
  return { ...rig, entries, problem, output };
}

test.each([
  [{ url: "https://example.com" }, "must begin with imaps://"],
  [{ url: "${{ secrets.u }}", subject: "(" }, "Invalid regular expression"],
  [{ url: "${{ secrets.u }}", subject: "[URGENT]" }, "write brackets as"],
  [{ url: "${{ secrets.u }}", from: "Ann <ann@example.com>" }, "only the address"],
])("a mistake is told when the flow is saved (%#)", async (email, message) => {
  const { status, text } = await (await openRig()).request("POST", "/v1/flows", {
    file: "f.yaml",
    source: flowOn(email),
  });
  expect([status, text]).toEqual([400, expect.stringContaining(message)]);
});

describeBrokers(["IMAP"], (_name, serverUrl) => {
  test("each new mail fires once for each trigger, through a restart and a redeploy, and stays unread", async () => {
    const [{ url, add, client }, db] = [await newAccount(serverUrl), join(tempFolder(), "baton.db")];
    await add(about("before"), { at: LONG_AGO });
    const first = await open({ db });
    await first.apply("f", flowOn(url));
    await first.apply("g", flowOn({ url, from: "ann@example.com", subject: "^SAME" }));
    await poll(first.entries).toEqual(["skipped 1 mail"]);
    await poll(() => first.entries("g")).toEqual(["skipped 1 mail"]);
    await add(about("moved in"), { at: LONG_AGO, flags: ["\\Seen"] });
    await poll(first.entries).toEqual(["skipped 1 mail", "started moved in"]);
    await poll(() => first.entries("g")).toHaveLength(2);
    await first.close();

    for (const bytes of [about("deleted"), about("same"), about("same"), about("same", "eve@other.test")])
      await add(bytes);
    await client.mailboxOpen("INBOX");
    await client.messageDelete({ subject: "deleted" });
    const rig = await open({ db });
    await rig.apply("f", flowOn({ url, folder: "inbox", from: "@example.com" }));
    await add(about("same at last"));
    const same = ["started same", "started same", "skipped eve@other.test", "started same at last"];
    await poll(() => rig.entries("g")).toEqual(["skipped 1 mail", "skipped ann@example.com", ...same]);
    await poll(rig.entries).toEqual(["skipped 1 mail", "started moved in", ...same]);
    expect((await rig.record("g/t")).flatMap(({ reason }) => reason ?? [])).toEqual([
      "Older than the trigger. To fire a mail, move it out of the folder and back in",
      'The subject does not match "subject": ^SAME',
      'The sender does not match "from": ann@example.com',
    ]);
    expect(await client.search({ seen: true })).toHaveLength(1);
  });

  test("mail that comes before the first login fires though the mail server's clock is slow", async () => {
    const [{ url, add }, rig] = [await newAccount(serverUrl), await open()];
    const at = new Date(Date.now() - 60_000);
    await add(about("old"), { at: LONG_AGO });
    await add(about("read"), { at, flags: ["\\Seen"] });
    await add(about("new"), { at });
    await rig.apply("f", flowOn(url));
    await poll(rig.entries).toEqual(["started new", "skipped 2 mails"]);
  });

  test("a problem shows without the password, and clears, and what came meanwhile fires", async () => {
    const [{ url, add, client }, rig] = [await newAccount(serverUrl), await open()];
    const relay = await relayTo(url);
    const setPassword = (value) => rig.request("PUT", "/v1/secrets/password", { value });
    await setPassword("wrong-password");
    await rig.apply(
      "f",
      flowOn({ url: relay.url.replace("only-for-tests", "${{ secrets.password }}"), folder: "Bücher" }),
    );
    await poll(rig.problem).toBe("The mail server refused the login: Authentication failed.");
    await setPassword("only-for-tests");
    await poll(rig.problem).toBe('The mailbox has no folder "Bücher"');
    await client.mailboxCreate("Bücher");
    await add(about("a"), { folder: "Bücher" });
    await poll(rig.entries).toEqual(["started a"]);
    expect(await rig.problem()).toBeNull();
    relay.cut();
    await add(about("b"), { folder: "Bücher" });
    await poll(rig.entries).toEqual(["started a", "started b"]);
    expect(String(rig.errors.splice(0))).not.toMatch(/wrong-password|only-for-tests/);
  });

  test.each(["keeps", "resets"])("after a restore that %s the times of arrival, only new mail fires", async (times) => {
    const [{ url, add, client }, rig] = [await newAccount(serverUrl), await open()];
    const folder = "Work";
    await client.mailboxCreate(folder);
    await add(about("old"), { folder, at: LONG_AGO });
    await rig.apply("f", flowOn({ url, folder }));
    await poll(rig.entries).toEqual(["skipped 1 mail"]);
    const subjects = Array.from({ length: 60 }, (_, n) => `mail ${n}`);
    const at = new Date();
    for (const subject of subjects) await add(about(subject), { folder, at });
    await poll(rig.entries).toHaveLength(61);

    await client.mailboxCreate("Restored");
    const restore = (subject, when) =>
      add(about(subject), { folder: "Restored", at: times === "keeps" ? when : undefined });
    await restore("old", LONG_AGO);
    for (const subject of subjects) await restore(subject, at);
    await restore("new", at);
    await client.mailboxDelete(folder);
    await client.mailboxRename("Restored", folder);
    await rig.apply("f", flowOn({ url, folder, subject: "." }));
    await poll(rig.entries).toEqual([
      "skipped 1 mail",
      ...[...subjects, "new"].map((subject) => `started ${subject}`),
      "skipped 61 mails",
    ]);
    rig.errors.length = 0;
  });

  test("a run can read its attachments, and they go when it is erased", async () => {
    const [{ url, add }, rig] = [await newAccount(serverUrl), await open()];
    const content = randomBytes(1_000_000).toString("hex");
    await rig.apply("f", flowOn(url, { debounce: "100ms" }, READS_FILE));
    await add(withFile("a", "../a.txt", content));
    await poll(async () => (await rig.output())?.content === content).toBe(true);
    const [{ id }] = await rig.runs("f");
    const files = await rig.get(`/v1/runs/${id}/files`);
    expect(files).toMatchObject([{ task: "trigger", path: "a.txt", bytes: 2_000_000 }]);
    expect((await rig.request("GET", `/v1/runs/${id}/files/${files[0].sha256}`)).text === content).toBe(true);

    const { store } = rig.needs;
    expect((await rig.request("POST", `/v1/runs/${id}/erase`, {})).status).toBe(200);
    await poll(async () => {
      await store.blobs.sweep();
      return store.transaction(({ blobs }) => blobs.lock([files[0].sha256]));
    }).toEqual([]);
  });

  test("erasing a run leaves the same file to a mail that still waits", async () => {
    const [{ url, add }, rig] = [await newAccount(serverUrl), await open()];
    await rig.apply("g", flowOn(url));
    await rig.apply("f", flowOn(url, { debounce: "1h" }, READS_FILE));
    await add(withFile("a", "a.txt", "shared"));
    await poll(rig.entries).toEqual(["kept a"]);
    await poll(() => rig.runs("g")).toMatchObject([{ status: "succeeded" }]);
    await rig.request("POST", `/v1/runs/${(await rig.runs("g"))[0].id}/erase`, {});
    await poll(() => rig.runs("g")).toEqual([]);
    await rig.needs.store.blobs.sweep();
    await rig.apply("f", flowOn(url, {}, READS_FILE));
    await poll(rig.output).toEqual({ content: "shared" });
    // Only the run has it now, so it goes with that.
    const sha256 = createHash("sha256").update("shared").digest("hex");
    expect(await rig.needs.store.blobs.held({ namespace: "default" }, [sha256])).toEqual([]);
  });

  test("a mail that comes before its run is a signal with its attachments", async () => {
    const [{ url, add }, rig] = [await newAccount(serverUrl), await open()];
    const triggers = {
      manual: { manual: {} },
      t: { email: url, signal: { name: "reply", key: "${{ trigger.email.subject }}" } },
    };
    const tasks = {
      wait: { signal: "reply" },
      read: { run: "cat *", parse: "text", input_files: "${{ tasks.wait.output.email.attachments }}" },
    };
    await rig.apply("f", JSON.stringify({ ...READS_FILE, key: "a", triggers, tasks }));
    await add(withFile("a", "a.txt", "signed"));
    await poll(rig.entries).toEqual(["kept a"]);
    const { body } = await rig.request("POST", "/v1/runs", { flow: "f" });
    await poll(rig.output).toEqual({ content: "signed" });
    expect(await rig.get(`/v1/runs/${body.id}/files`)).toMatchObject([{ task: "wait", path: "a.txt" }]);
  });

  test("a mail that cannot be read blocks nothing, and can be fired again after it was deleted", async () => {
    const [{ url, add, client }, db] = [await newAccount(serverUrl), join(tempFolder(), "baton.db")];
    const content = randomBytes(1_000_000).toString("hex");
    const first = await open({ db, limits: { mailBytes: 200_000 } });
    const outputs = { ...READS_FILE.outputs, text: "${{ trigger.email.text }}" };
    await first.apply(
      "f",
      flowOn(url, {}, { tasks: { read: { ...READS_FILE.tasks.read, run: "cat * || true" } }, outputs }),
    );
    await add(withFile("large", "a.txt", content));
    await add(mail(["Subject: odd", "Content-Type: text/plain; charset=utf-8"], "K\xe4se"));
    await add(about("fine"));
    await poll(first.entries).toEqual(["failed large", "failed odd", "started fine"]);
    expect((await first.record("f/t")).map(({ reason }) => reason)).toEqual([
      "The mail is over the limit mail-bytes=200000",
      "The mail says that it is UTF-8 text, and is not. Fire it again to use what can be read",
      null,
    ]);
    await first.close();
    await client.mailboxOpen("INBOX");
    await client.messageDelete("1:*");

    const rig = await open({ db });
    for (const entry of [1, 2])
      expect((await rig.request("POST", "/v1/triggers/f/t/fire", { entry })).body).toMatchObject({
        outcome: "started",
      });
    await poll(async () => (await rig.output(1))?.content === content).toBe(true);
    await poll(() => rig.output(2)).toMatchObject({ text: "K\uFFFDse\n" });
  });
});
