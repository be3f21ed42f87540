import { expect, test } from "vitest";
import { build } from "../../../scripts/build.js";
import { DEFAULT_LIMITS } from "../../../src/expressions/limits.ts";
import { fileNamer } from "../../../src/triggers/email/file-names.ts";
import { mismatchOf, senderPattern, subjectPattern } from "../../../src/triggers/email/filter.ts";
import { onThread } from "../../../src/triggers/email/thread.ts";
import { readImapUrl } from "../../../src/triggers/email/url.ts";
import { about, attachment, mail, multipart, withFile } from "./mails.ts";

// The thread loads the built code.
await build();

const read = (bytes, limits = {}) => onThread("readMail", bytes, { ...DEFAULT_LIMITS, ...limits });
const filesOf = ({ parts }) => parts.map(({ name, content }) => [name, Buffer.from(content).toString("latin1")]);
const text = (charset, body) => mail([`Content-Type: text/plain; charset=${charset}`], body);
const html = (body) => mail(["Content-Type: text/html; charset=windows-1252"], body);

test("a mail's fields", async () => {
  const headers = [
    "From: =?windows-1252?Q?Ann_=93A=94?= <Ann@example.com>",
    "To: Team: bob@example.com, cy@example.com;, dee@example.com",
    "Subject: =?UTF-8?B?UsOk?=\r\n =?UTF-8?B?dHNlbA==?= 1",
    "Date: Tue, 1 Jan 2030 01:00:00 +0100",
    "Message-ID: <1@example.com>",
    "X-Tag: a",
    "X-Tag: b",
  ];
  expect((await read(mail(headers))).fields).toEqual({
    id: "<1@example.com>",
    from: "Ann@example.com",
    from_name: "Ann “A”",
    to: ["bob@example.com", "cy@example.com", "dee@example.com"],
    cc: [],
    reply_to: [],
    subject: "Rätsel 1",
    date: "2030-01-01T00:00:00.000Z",
    headers: expect.objectContaining({ "x-tag": "a\nb" }),
    text: "Hello\n",
    html: null,
  });
  expect(await read(mail(["Date: soon"], ""))).toEqual({
    fields: expect.objectContaining({ id: null, from: "", to: [], subject: "", date: null, text: "" }),
    parts: [],
  });
});

test.each([
  ["windows-1252", text("windows-1252", "\x80 \x93x\x94"), "€ “x”"],
  ["windows-1252 that says Latin-1", text("iso-8859-1", "\x80"), "€"],
  ["windows-1252 that says nothing", mail(["Subject: a"], "\x80 \xe4"), "€ ä"],
  ["UTF-8 that says nothing", mail(["Subject: a"], "\xc3\xa4"), "ä"],
  ["UTF-8 that says ASCII", text("us-ascii", "\xc3\xa4"), "ä"],
  ["UTF-8 with a replacement character", text("utf-8", "a\xef\xbf\xbd"), "a\uFFFD"],
  ["ISO-2022-JP", text("ISO-2022-JP", "\x1b$BF|K\\\x1b(B"), "日本"],
  ["HTML alone", html("<style>p{}</style><p>5&nbsp;\x80 &amp; <b>more</b></p>"), "5\u00a0€ & more"],
  ["HTML beside an empty text", multipart([], [text("utf-8", ""), html("<p>Hi</p>")], "alternative"), "Hi"],
])("the text of %s", async (_name, bytes, expected) => {
  const { fields, damage } = await read(bytes);
  expect([fields.text.trim(), damage]).toEqual([expected, undefined]);
});

test("attachments of every sort keep their bytes, and embedded images come last", async () => {
  const logo = mail(["Content-Type: image/png", "Content-ID: <logo>"], "PNG");
  const inner = multipart(["Subject: Inner"], [text("utf-8", "Inside"), attachment("inner.bin", "in")], "parallel");
  const parsed = await read(
    multipart(
      ["Subject: All"],
      [
        multipart([], [html('<img src="cid:logo">Look'), logo], "related"),
        mail(
          ["Content-Type: text/csv", "Content-Disposition: attachment; filename*0*=UTF-8''%E2%82; filename*1*=%AC.csv"],
          "\xe4;1\r\n",
        ),
        mail(["Content-Type: text/plain", "Content-Disposition: inline; filename=notes.txt"], "Notes"),
        attachment("=?ISO-2022-JP?B?GyRCRnxLXBsoQg==?=.pdf", ""),
        mail(["Content-Type: message/rfc822", "Content-Disposition: attachment"], "Subject: Old\r\n\r\nOld"),
        mail(["Content-Type: message/rfc822"], inner.toString("latin1")),
      ],
    ),
  );
  expect(filesOf(parsed)).toEqual([
    ["€.csv", "\xe4;1\r\n"],
    ["notes.txt", "Notes"],
    ["日本.pdf", ""],
    ["attachment.eml", "Subject: Old\r\n\r\nOld"],
    ["inner.bin", "in"],
    ["attachment.png", "PNG"],
  ]);
  expect(parsed.fields.text).toMatch(/Look.*Inner.*Inside/s);
});

test.each([
  [text("utf-8", "\xe4"), "says that it is UTF-8 text, and is not"],
  [text("iso-2022-kr", "\x1b$)C\x0eGQ\x0f"), "charset that Baton cannot read"],
  [multipart(["Subject: a"], [attachment("a", "whole")]).subarray(0, -16), "cut short"],
  [mail(["Content-Type: multipart/mixed"], "Where are the parts?"), "malformed"],
  [Buffer.from("\x01\x02 no mail"), "no headers"],
])("damage is told (%#)", async (bytes, reason) => {
  expect((await read(bytes)).damage).toContain(reason);
});

test("a limit is an error", async () => {
  const many = multipart([], Array(1001).fill(attachment("a", "a")));
  await expect(read(many)).rejects.toThrow(/cannot be read.*1000/);
  await expect(read(text("utf-8", "a".repeat(500)), { payloadBytes: 400 })).rejects.toThrow("payload-bytes=400");
  await expect(read(multipart([], [attachment("a", "abc")]), { fileBytes: 2 })).rejects.toThrow(
    '"a" is over the limit file-bytes=2',
  );
});

test("file names are safe, and differ", () => {
  const nameOf = fileNamer();
  const given = [
    "../../etc/passwd",
    "C:\\a\\b.txt",
    "B.TXT",
    "b-2.txt",
    "..",
    ".bashrc",
    "-rf",
    "a\0\n\u202e.exe",
    "/",
    `${"ü".repeat(300)}.tar.gz`,
  ];
  expect(given.map((name) => nameOf(name, "application/octet-stream"))).toEqual([
    ...["passwd", "b.txt", "B-2.TXT", "b-2-2.txt", "_.", "_bashrc", "_rf", "a___.exe", "attachment"],
    `${"ü".repeat(100)}.tar.gz`,
  ]);
});

test.each([
  ["ann@example.com", ["ANN@Example.com"], ["joann@example.com", "ann@example.com.test", "ann@example-com", ""]],
  ["ann+bills@example.com", ["ann+bills@example.com"], ["annbills@example.com"]],
  ["@example.com", ["bob@example.com"], ["bob@notexample.com", '"@example.com"@other.test']],
  ["example.com", ["bob@example.com"], ["example.com@other.test", "bob@example.com.test"]],
  ["*@*.example.com", ["bob@eu.example.com"], ["bob@eu-example.com"]],
  ["(ann|bob)@example\\.com", ["bob@example.com"], ["jimbob@example.com", "bob@example.com.test"]],
  [".*@example.com", ["bob@example.com"], ["bob@example.com.test"]],
  ["@example\\.com$", ["bob@example.com"], ["bob@example.com.test"]],
  ["(?i)^ops@", ["OPS@example.com"], ["devops@example.com"]],
  ["^billing", ["billing-eu@example.com"], ["bob@billing.test"]],
])("from: %s", (pattern, admitted, refused) => {
  expect([...admitted, ...refused].filter((address) => !mismatchOf({ from: [pattern] }, address, ""))).toEqual(
    admitted,
  );
});

test.each([
  ["invoice", ["Your INVOICE 7"], ["Order 7"]],
  ["*invoice*", ["Your invoice 7", "Invoice"], ["Invoicing"]],
  ["Invoice * paid", ["Invoice 7 paid"], ["Invoice 7 due"]],
  ["INV-*", ["INV-7"], ["Invitation"]],
  ["Report (daily)", ["Report (daily) 7"], ["Report (weekly)"]],
  ["[A-Za-z0-9]-7", ["A-7"], [" -7"]],
  ["Pay $5?", ["Pay $5?"], ["Pay 5"]],
  ["(?i)^invoice \\d+$", ["Invoice 7"], ["Re: Invoice 7"]],
  ["invoice.*(paid|due)", ["Invoice 7 due"], ["Invoice 7"]],
  ["^\\p{L}+$", ["Rätsel"], ["Rätsel 1"]],
])("subject: %s", (subject, admitted, refused) => {
  expect([...admitted, ...refused].filter((each) => !mismatchOf({ subject }, "", each))).toEqual(admitted);
});

test.each([
  [senderPattern, "ann@example.com, bob@example.com", "as a list"],
  [senderPattern, "Ann Smith", "only the address"],
  [senderPattern, "\\Qann@example.com\\E", "have no \\Q"],
  [subjectPattern, "[JIRA-12]", "write brackets"],
  [subjectPattern, "/invoice/i", "no slashes"],
])("a filter that would mislead is refused (%#)", (compile, written, message) => {
  expect(() => compile(written)).toThrow(message);
});

test("lines may end in CR alone, also below a header that a server has added", async () => {
  const sent = withFile("Old Mac", "a.txt", "whole").toString().replaceAll("\r\n", "\r");
  const bytes = Buffer.from(`Received: by mail.test\r\n${sent}\r\n`);
  expect(await onThread("readHead", bytes, { from: ["ann@example.com"] })).toEqual({
    from: "ann@example.com",
    subject: "Old Mac",
  });
  const parsed = await read(bytes);
  expect([parsed.fields.text.trim(), filesOf(parsed), parsed.damage]).toEqual([
    "Hello",
    [["a.txt", "whole"]],
    undefined,
  ]);
});

test("a display name does not pass for an address, and a subject is matched decoded", async () => {
  const filter = { from: ["ann@example.com"], subject: "^rätsel" };
  const isPassed = async (from) =>
    !(await onThread("readHead", about("=?UTF-8?Q?R=C3=84TSEL?= 1", from), filter)).mismatch;
  const senders = [
    "Ann <ann@example.com>",
    '"ann@example.com" <eve@other.test>',
    "ann@example.com <eve@other.test>",
    '"<ann@example.com>" <eve@other.test>',
    "=?UTF-8?Q?=3Cann=40example.com=3E?= <eve@other.test>",
    "eve@other.test (ann@example.com)",
    '"ann@example.com"@other.test',
  ];
  expect(await Promise.all(senders.map(isPassed))).toEqual([true, false, false, false, false, false, false]);
});

test.each([
  ["imaps://a:b@mail.test", "at once", 993],
  ["imap://a:b@mail.test", "starttls", 143],
  ["imap://a:b@mail.test?starttls=false", "none", 143],
  ["imap://a:b@localhost:1143", "if offered", 1143],
  ["imap://a:b@localhost?ssl-ca=system", "starttls", 143],
])("the TLS of %s", (url, tls, port) => {
  expect(readImapUrl(url)).toMatchObject({ tls, hosts: [{ port }] });
});
