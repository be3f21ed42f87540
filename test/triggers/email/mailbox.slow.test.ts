import { expect, onTestFinished, test } from "vitest";
import { build } from "../../../scripts/build.js";
import { systemClock } from "../../../src/runtime/clock.ts";
import { Guard } from "../../../src/tasks/guard.ts";
import { describeImapError, Expunged, Mailbox, Withheld } from "../../../src/triggers/email/mailbox.ts";
import { onThread } from "../../../src/triggers/email/thread.ts";
import { readImapUrl } from "../../../src/triggers/email/url.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { newAccount, relayTo } from "./account.ts";
import { about, withFile } from "./mails.ts";

await build();

/** Fails with the words that a trigger would show. */
async function open(text, more = {}) {
  const [url, closing] = [readImapUrl(text), new AbortController()];
  onTestFinished(() => closing.abort());
  return Mailbox.open(url, "INBOX", { clock: systemClock, ...more }, closing.signal).catch((error) => {
    throw new Error(describeImapError(error, url, "INBOX"));
  });
}

const listed = async (mailbox) => {
  const all = [];
  for await (const mail of mailbox.list(await mailbox.uidsAfter(0))) all.push(mail);
  return all;
};

test("a pattern that backtracks is stopped", async () => {
  const mail = about(`${"a".repeat(100)}!`);
  await expect(onThread("readHead", mail, { subject: "(a+)+$" })).rejects.toThrow("takes too long to match");
});

test("refused hosts are not dialed", async () => {
  await expect(open("imaps://a:b@169.254.169.254")).rejects.toThrow("link-local or cloud metadata");
  await expect(open("imaps://a:b@127.0.0.1", { guard: new Guard("team") })).rejects.toThrow("the server's own host");
});

describeBrokers(["IMAP"], (_name, serverUrl) => {
  test("certificates are verified, at once and after STARTTLS", async () => {
    const { url } = await newAccount(serverUrl);
    const secure = url.replace("imap:", "imaps:").replace(/\d+$/, (port) => String(Number(port) + 1));
    for (const each of [url, secure]) {
      const trusting = `${each}?ssl-ca=${process.env.TEST_DATABASE_CA}`;
      expect(await (await open(trusting)).look()).toMatchObject({ nextUid: 1 });
      await expect(open(`${each}?ssl-ca=system`)).rejects.toThrow("certificate");
      await expect(open(trusting.replace("127.0.0.1", "localhost"))).rejects.toThrow("does not match");
    }
    await expect(open(secure)).rejects.toThrow("certificate");
  });

  test("no password is sent when the offer of STARTTLS is hidden", async () => {
    const relay = await relayTo((await newAccount(serverUrl)).url, (text) => text.replaceAll(" STARTTLS", ""));
    await expect(open(`${relay.url}?starttls=true`)).rejects.toThrow("so the password was not sent");
    expect(relay.sent).not.toMatch(/LOGIN|AUTHENTICATE/);
  });

  test("a connection that falls silent is noticed", async () => {
    const relay = await relayTo((await newAccount(serverUrl)).url);
    const mailbox = await open(`${relay.url}?starttls=false`, { answerMs: 1000 });
    await mailbox.look();
    const waiting = mailbox.wait();
    await expect.poll(() => relay.sent).toContain("IDLE");
    relay.isSilent = true;
    await waiting;
    await expect(mailbox.look()).rejects.toThrow();
  });

  test("a mail that is deleted while it is read is never taken for a shorter one", async () => {
    const { url, add, client } = await newAccount(serverUrl);
    await add(withFile("a", "a.bin", Buffer.alloc(300_000)));
    await add(about("b"));
    const mailbox = await open(url);
    const [large, small] = await listed(mailbox);
    const beginning = await mailbox.beginningOf(large);
    await client.mailboxOpen("INBOX");
    await client.messageDelete("1:*");
    const readAll = async () => {
      for await (const _ of mailbox.whole(large, beginning));
    };
    await expect(readAll()).rejects.toThrow(Expunged);
    await expect(mailbox.beginningOf(small)).rejects.toThrow(Expunged);
  });

  test("a mail that the server keeps refusing is told from one that has gone", async () => {
    const { url, add } = await newAccount(serverUrl);
    await add(about("a"));
    let refuses = false;
    const relay = await relayTo(url, (text) => (refuses ? text.replace(/OK Fetch completed.*/, "NO Corrupt") : text));
    const mailbox = await open(`${relay.url}?starttls=false`);
    const [mail] = await listed(mailbox);
    refuses = true;
    await expect(mailbox.beginningOf(mail)).rejects.toEqual(
      new Withheld("The mail server does not give out the mail: Corrupt"),
    );
  });
});
