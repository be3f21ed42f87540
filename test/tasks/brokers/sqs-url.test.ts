import { expect, test } from "vitest";
import { readQueueUrl, signingFor } from "../../../src/tasks/brokers/sqs/queue-url.ts";
import { Guard } from "../../../src/tasks/guard.ts";

const ENV = { AWS_ACCESS_KEY_ID: "own", AWS_SECRET_ACCESS_KEY: "s", AWS_SESSION_TOKEN: "t", AWS_REGION: "sa-east-1" };
const signing = (url, env = ENV, guard?) => signingFor(readQueueUrl(url), guard, env);

test.each(["a/b+c/d", "a%2Fb%2Bc%2Fd"])("the secret key %s is read whole, and gets no session token", (key) => {
  const url = `https://AKIA:${key}@sqs.eu-west-1.amazonaws.com/123/orders.fifo\n`;
  expect(signing(url)).toEqual({
    region: "eu-west-1",
    credentials: { accessKeyId: "AKIA", secretAccessKey: "a/b+c/d" },
  });
  expect(readQueueUrl(url).url.href).toBe("https://sqs.eu-west-1.amazonaws.com/123/orders.fifo");
});

test.each([
  ["https://sqs.us-gov-west-1.amazonaws.com/1/q", "us-gov-west-1"],
  ["https://sqs.cn-north-1.amazonaws.com.cn/1/q", "cn-north-1"],
  ["https://eu-west-2.queue.amazonaws.com/1/q", "eu-west-2"],
  ["https://queue.amazonaws.com/1/q", "us-east-1"],
  ["https://vpce-0a-b.sqs.ap-south-1.vpce.amazonaws.com/1/q", "ap-south-1"],
  ["http://127.0.0.1:9324/1/q", "sa-east-1"],
  ["http://[::1]:9324/1/q?region=eu-north-1", "eu-north-1"],
])("%s gets the server's keys, for %s", (url, region) => {
  expect(signing(url)).toEqual({
    region,
    credentials: { accessKeyId: "own", secretAccessKey: "s", sessionToken: "t" },
  });
});

test.each([
  "https://queues.example/1/q",
  "http://sqs.eu-west-1.amazonaws.com/1/q",
  "https://sqs.eu-west-1.amazonaws.com.example/1/q",
  "https://sqs.s3-eu-west-1.amazonaws.com/1/q",
  "https://abc.execute-api.eu-west-1.amazonaws.com/1/q",
])("%s gets the server's keys only if its variables name that address", (url) => {
  expect(() => signing(url)).toThrow("The server's AWS keys are not sent to");
  expect(signing(url, { ...ENV, AWS_ENDPOINT_URL_SQS: new URL(url).origin }).credentials.accessKeyId).toBe("own");
});

test("a guarded namespace gets nothing from the variables", () => {
  const guard = new Guard("shop");
  expect(() => signing("https://sqs.eu-west-1.amazonaws.com/1/q", ENV, guard)).toThrow(
    "may not use the server's AWS keys",
  );
  expect(signing("https://a:b@queues.example/1/q", ENV, guard).region).toBe("us-east-1");
});

test.each([
  ["https://sqs.eu-west-1.amazonaws.com/1/q", "SQS needs keys"],
  ["https://AKIA@sqs.eu-west-1.amazonaws.com/1/q", "only one of the two keys"],
  ["https://a:b@sqs.eu-west-1.amazonaws.com/q", "must be like"],
  ["https://sqs.eu-west-1.amazonaws.com%2F.example/1/q", "must be like"],
  ["https://sqs.eu-west-1.amazonaws.com/1/q@example.com/1/q", "must be like"],
])("%s is refused", (url, message) => {
  expect(() => signing(url, {})).toThrow(message);
});
