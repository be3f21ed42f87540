import { expect, test, vi } from "vitest";
import { mailExecutor } from "../../src/tasks/mail/mail.ts";
import { openSmtp } from "../support/smtp.ts";
import { start } from "./context.ts";

function send(settings, changes = {}) {
  return start(mailExecutor(settings), { to: "ann@example.com", subject: "Hi", text: "Hello", ...changes });
}

test("non-ASCII text, long lines and lone dots arrive whole", async () => {
  const smtp = await openSmtp();
  const subject = `Grüße 🎉 ${"日本語".repeat(40)}`;
  const text = `Zoë 🎉\n.\nRCPT TO:<eve@example.com>\n${"é".repeat(3000)}\n`;
  const to = ["Müller, Jörg <jorg@example.com>", "zoë@example.com"];
  const outcome = await send(smtp, { to, cc: "bob@example.com", subject, text }).outcome;
  const recipients = ["jorg@example.com", "zoë@example.com", "bob@example.com"];
  expect(smtp.mails).toMatchObject([{ subject, recipients, from: { name: "Baton", address: "baton@example.com" } }]);
  const [mail] = smtp.mails;
  expect([mail.text.replaceAll("\r\n", "\n"), mail.to[0].name]).toEqual([text, "Müller, Jörg"]);
  expect(outcome).toEqual({ status: "succeeded", output: { id: mail.messageId, accepted: recipients, refused: [] } });
});

test.each([
  ["Hi\r\nBcc: eve@example.com\r\n\r\nBody", "Hi Bcc: eve@example.com Body"],
  ["=?utf-8?Q?a=0D=0Ab?=", "=?utf-8?Q?a=0D=0Ab?="],
])("the subject %j stays one line of text", async (given, subject) => {
  const smtp = await openSmtp();
  await send(smtp, { subject: given, from: "ops@example.com" }).outcome;
  expect(smtp.mails).toMatchObject([
    { subject, recipients: ["ann@example.com"], from: { address: "ops@example.com" } },
  ]);
  expect(smtp.mails[0].bcc).toBeUndefined();
});

test.each([
  "ann@example.com, eve@example.com",
  "ann@example.com\r\nBcc: eve@example.com",
  "ann@example.com <eve@example.com>",
  "all: ann@example.com;",
  { address: "eve@example.com" },
  "",
])("%j is not one address", async (to) => {
  const smtp = await openSmtp();
  expect((await send(smtp, { to }).outcome).error).toContain('in "to" must be one address');
  expect(smtp.mails).toEqual([]);
});

test("a refused recipient is named, and a mail that some have got is not tried again", async () => {
  const smtp = await openSmtp();
  const error = "The mail server refused nobody@example.com (550 No such user)";
  expect(await send(smtp, { to: "nobody@example.com" }).outcome).toEqual({ status: "failed", error });
  expect(await send(smtp, { cc: "nobody@example.com" }).outcome).toMatchObject({
    status: "failed",
    final: true,
    error: `${error}. The others were sent the mail`,
    output: { accepted: ["ann@example.com"], refused: ["nobody@example.com"] },
  });
  expect(smtp.mails).toHaveLength(1);
});

test("a missing or broken setting is named", async () => {
  const { smtpUrl, mailFrom } = await openSmtp();
  expect((await send({ mailFrom }).outcome).error).toContain("Set BATON_SMTP_URL");
  expect((await send({ smtpUrl }).outcome).error).toContain("Set BATON_MAIL_FROM");
  const { error } = await send({ mailFrom, smtpUrl: smtpUrl.replace("//", "//ann:hunter/2@") }).outcome;
  expect(error).toContain("BATON_SMTP_URL must be like");
  expect(error).not.toContain("hunter");
});

test("it signs in, and a wrong password is in no error", async () => {
  const smtp = await openSmtp({
    onAuth: ({ username, password }, _session, done) =>
      password === "p@ss" ? done(null, { user: username }) : done(new Error(`${password} is wrong`)),
  });
  const as = (password) => ({ ...smtp, smtpUrl: smtp.smtpUrl.replace("//", `//ann:${password}@`) });
  await send(as("p%40ss")).outcome;
  expect((await send(as("hunter%402")).outcome).error).toContain("535 *** is wrong");
  expect(smtp.mails).toMatchObject([{ user: "ann" }]);
});

test("cancel hangs up on a server that stalls", async () => {
  const [onRcptTo, onClose] = [vi.fn(), vi.fn()];
  const smtp = await openSmtp({ onRcptTo, onClose });
  const { abort, outcome } = send(smtp);
  await vi.waitFor(() => expect(onRcptTo).toHaveBeenCalled(), 30_000);
  abort.abort();
  expect(await outcome).toEqual({ status: "canceled" });
  await vi.waitFor(() => expect(onClose).toHaveBeenCalled(), 30_000);
  expect(smtp.mails).toEqual([]);
});

test("a server on this host may offer a certificate that nobody has signed, unless the URL asks for TLS", async () => {
  const smtp = await openSmtp({ disabledCommands: [], logger: false });
  expect(await send(smtp).outcome).toMatchObject({ status: "succeeded" });
  const strict = await send({ ...smtp, smtpUrl: `${smtp.smtpUrl}?requireTLS=true` }).outcome;
  expect([strict.error, smtp.mails.length]).toEqual([expect.stringContaining("certificate"), 1]);
});
