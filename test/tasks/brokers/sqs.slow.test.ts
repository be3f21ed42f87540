import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { MessageRefused } from "../../../src/tasks/brokers/broker.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { consumerOf, publisherTo } from "./clients.ts";
import { sqsQueue } from "./places.ts";

describeBrokers(["SQS"], (_name, url) => {
  test("a standard queue keeps the key, and a message that is sent again has the same id", async () => {
    const queue = await sqsQueue(url, { isFifo: false });
    const publisher = await publisherTo(queue);
    for (const _ of [1, 2]) await publisher.send("1", { id: "m1", key: "Zoë" });
    const [first, second] = await (await consumerOf(queue)).take(2);
    expect([first.key, second]).toEqual(["Zoë", first]);
  });

  test("another program's message has the id of SQS, and its attributes as text", async () => {
    const queue = await sqsQueue(url, { isFifo: false });
    const MessageAttributes = {
      n: { DataType: "Number", StringValue: "12345678901234567890" },
      bytes: { DataType: "Binary", BinaryValue: Buffer.from([255]) },
    };
    const sent = await queue.client.sendMessage({ QueueUrl: queue.QueueUrl, MessageBody: "1", MessageAttributes });
    expect(await (await consumerOf(queue)).take(1)).toEqual([
      { id: sent.MessageId, body: Buffer.from("1"), headers: { n: "12345678901234567890", bytes: "/w==" } },
    ]);
  });

  test("what SQS does not take is refused with its reason", async () => {
    const queue = await sqsQueue(url);
    const publisher = await publisherTo(queue);
    const ten = Object.fromEntries(Array.from({ length: 10 }, (_, number) => [`h${number}`, "1"]));
    const refused = [
      [{ body: Buffer.alloc(0) }, "not empty"],
      [{ body: Buffer.alloc(2 ** 21, "x") }, "must be shorter"],
      [{ key: "a b" }, "ASCII letters"],
      [{ headers: ten }, "this message has 11"],
      [{ headers: { "AWS.x": "1" } }, 'the name "AWS.x"'],
      [{ headers: { a: "" } }, '"a" is empty'],
    ];
    for (const [changes, reason] of refused) {
      const error = await publisher.send("1", changes).catch((error) => error);
      expect([error?.constructor, error?.message]).toEqual([MessageRefused, expect.stringContaining(reason)]);
    }
    await publisher.send("without a key");
    const missing = { url: `${url}/123456789012/missing` };
    await expect((await publisherTo(missing)).send("1")).rejects.toThrow(MessageRefused);
    await expect(consumerOf(missing)).rejects.toThrow("does not exist");
  });
});

/** For the answers that the imitation never gives. Each is a body, or a status and a body. */
async function scriptedQueue(answers, tls?) {
  const requests = [];
  const server = (tls ? createSecureServer(tls) : createServer()).on("request", async (request, response) => {
    const action = String(request.headers["x-amz-target"]).replace("AmazonSQS.", "");
    requests.push({ action, ...(await json(request)) });
    const [status, body] = [200, ...[answers[action]?.shift() ?? {}].flat()].slice(-2);
    response.writeHead(status, { "content-type": "application/x-amz-json-1.0" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `${tls ? "https" : "http"}://a:b@127.0.0.1:${server.address().port}/1/q`;
  const asked = (action) => requests.filter((request) => request.action === action);
  const receipts = (action) => asked(action).map(({ Entries }) => Entries.map((each) => each.ReceiptHandle).join(""));
  return { url, asked, receipts };
}

const received = (receipts: string) => ({
  Messages: [...receipts].map((ReceiptHandle) => ({
    MessageId: ReceiptHandle,
    ReceiptHandle,
    Body: "a",
    MD5OfBody: "0cc175b9c0f1b6a831c399e269772661",
  })),
});

test("deletes go in tens, and only what failed is tried again", async () => {
  const failed = (Id, Code = "InternalError") => ({ Id, Code, SenderFault: false });
  const queue = await scriptedQueue({
    ReceiveMessage: [{}, received("abcdefghij"), received("kl")],
    DeleteMessageBatch: [
      { Failed: [failed("1"), failed("2", "ReceiptHandleIsInvalid")] },
      {},
      ...Array(3).fill({ Failed: [failed("1")] }),
    ],
  });
  const consumer = await consumerOf(queue);
  await expect(consumer.acknowledge(await consumer.take(12))).rejects.toThrow("SQS did not delete a message");
  expect(queue.receipts("DeleteMessageBatch")).toEqual(["abcdefghij", "b", "kl", "l", "l"]);
  expect(queue.asked("ReceiveMessage")[0]).toMatchObject({ MaxNumberOfMessages: 10, WaitTimeSeconds: 10 });
});

test("a message stays hidden while it is held, and is given back at the end", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const queue = await scriptedQueue({ ReceiveMessage: [received("ab")] });
  const consumer = await consumerOf(queue);
  await consumer.acknowledge((await consumer.take(2)).slice(0, 1));
  vi.advanceTimersByTime(5000);
  await vi.waitUntil(() => queue.asked("ChangeMessageVisibilityBatch").length > 0);
  await consumer.close();
  expect(queue.asked("ChangeMessageVisibilityBatch").flatMap(({ Entries }) => Entries)).toMatchObject([
    { ReceiptHandle: "b", VisibilityTimeout: 15 },
    { ReceiptHandle: "b", VisibilityTimeout: 0 },
  ]);
});

test("a server's error leaves a message's fate unknown, and no error repeats a session token", async () => {
  const mismatch = { __type: "SignatureDoesNotMatch", message: "It does not match.\n\nx-amz-security-token:hunter2" };
  const queue = await scriptedQueue({
    SendMessage: [
      [500, { __type: "InternalError" }],
      [403, mismatch],
    ],
  });
  const publisher = await publisherTo(queue);
  expect((await publisher.send("1").catch((error) => error)).constructor).toBe(Error);
  expect(queue.asked("SendMessage")).toHaveLength(1);
  await expect(publisher.send("1")).rejects.toEqual(
    new MessageRefused("SQS answered SignatureDoesNotMatch: It does not match."),
  );
});

test.skipIf(!process.env.TEST_DATABASE_CA && !process.env.CI)("a certificate is verified", async () => {
  const ca = process.env.TEST_DATABASE_CA;
  const [cert, key] = ["server.pem", "server.key"].map((name) => readFileSync(join(dirname(ca), name)));
  const { url } = await scriptedQueue({ ReceiveMessage: [received("a")] }, { cert, key });
  expect(await (await consumerOf({ url: `${url}?ssl-ca=${ca}` })).take(1)).toMatchObject([{ id: "a" }]);
  await expect(consumerOf({ url })).rejects.toThrow("certificate");
});
