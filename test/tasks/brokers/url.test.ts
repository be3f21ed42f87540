import { expect, test } from "vitest";
import { checkedAddresses, readBrokerUrl, tlsOptions } from "../../../src/tasks/brokers/url.ts";
import { Guard } from "../../../src/tasks/guard.ts";

const read = (text: string) => readBrokerUrl(text, { port: 1, securePort: 2, options: ["sasl"] });

test("a URL has a login, several hosts and options", () => {
  expect(read("kafka://a%40b:p%2F+@one,[::1]:9?sasl=plain")).toEqual({
    isSecure: false,
    user: "a@b",
    password: "p/+",
    hosts: [
      { host: "one", port: 1 },
      { host: "::1", port: 9 },
    ],
    path: "",
    options: new Map([["sasl", "plain"]]),
  });
});

test("the scheme asks for TLS", () => {
  const schemes = ["nats", "natss", "nats+tls", "tls", "kafka", "KAFKAS", "kafka+tls", "amqp", "amqps"];
  const secure = schemes.filter((scheme) => read(`${scheme}://host`).isSecure);
  expect(secure).toEqual(["natss", "nats+tls", "tls", "KAFKAS", "kafka+tls", "amqps"]);
});

test.each([
  ["kafka://user:hunter2/x@host", /%2F/],
  ["kafka://user:hunter2", /must be like/],
  ["kafka://", /must name a host/],
  ["kafka://host?ssl=true", /no option "ssl"/],
  ["kafka://host?ssl-ca=ca.pem", /needs TLS/],
])("%s is refused", (text, words) => {
  expect(() => read(text)).toThrow(words);
  expect(() => read(text)).not.toThrow(/hunter2/);
});

test("a guarded namespace names no file of the server's", () => {
  for (const option of ["ssl-ca=ca.pem", "ssl-key=system"])
    expect(() => tlsOptions(read(`kafkas://host?${option}`), "host", new Guard("shop"))).toThrow(/TLS files/);
});

test("a metadata address is refused with no guard too, before anything is looked up or dialed", async () => {
  for (const host of ["169.254.169.254", "metadata.google.internal"])
    await expect(checkedAddresses({ host, port: 1 }, undefined)).rejects.toThrow(/metadata address/);
});
