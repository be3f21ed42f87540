import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { connect, headers as natsHeaders, nkeys } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { MessageRefused } from "../../../src/tasks/brokers/broker.ts";
import { ACK_WAIT_MS } from "../../../src/tasks/brokers/nats/durable.ts";
import { describeBrokers } from "../../support/brokers.ts";
import { tempFolder } from "../../support/folder.ts";
import { bodies, consumerOf, never, publisherTo } from "./clients.ts";
import { freshName, natsManager, PLACES } from "./places.ts";

describeBrokers(["NATS"], (_, url) => {
  async function newStream(settings = {}) {
    const [place, manager] = [await PLACES.NATS(url, settings), await natsManager(url)];
    const [stream] = place.topic.split(".");
    const publish = (subject, body, options?) => manager.jetstream().publish(`${stream}.${subject}`, body, options);
    return { place, manager, stream, publish };
  }

  test("a wildcard tells each message's subject, and a group reads two subjects apart", async () => {
    const { stream, publish } = await newStream();
    for (const subject of ["eu.orders", "us.orders", "us.refunds"]) await publish(subject, subject);
    const open = (subject) => consumerOf({ url, topic: `${stream}.${subject}` });
    // Both want the group's name at once. One may have to try again.
    const [orders, refunds] = await Promise.all(
      ["*.orders", "us.refunds"].map((each) => open(each).catch(() => open(each))),
    );
    const subjects = (await orders.take(2)).map(({ headers }) => headers["Nats-Subject"]);
    expect(subjects).toEqual([`${stream}.eu.orders`, `${stream}.us.orders`]);
    expect(bodies(await refunds.take(1))).toEqual(["us.refunds"]);
  });

  test("says that no stream has a subject, and refuses what cannot be sent", async () => {
    const topic = freshName();
    await expect(consumerOf({ url, topic })).rejects.toThrow(`No stream of NATS has the subject ${topic}`);
    const publisher = await publisherTo((await newStream({ max_msg_size: 1000 })).place);
    for (const [body, more, words] of [
      ["a", { topic }, /No stream/],
      ["a", { topic: "a b\r\nPING" }, /no spaces/],
      ["a", { topic: "a.*" }, /wildcard/],
      ["a", { key: "a\r\nb: c" }, /line break/],
      ["a".repeat(2000), {}, /refused: .*size/],
      ["a".repeat(2 ** 21), {}, /larger than the 1048576 bytes/],
    ]) {
      const refusal = await publisher.send(body, more).catch((error) => error);
      expect(refusal).toBeInstanceOf(MessageRefused);
      expect(refusal.message).toMatch(words);
    }
    await publisher.send("still good");
  });

  test("a stream that is made again gives new ids, also for the same Nats-Msg-Id", async () => {
    const { place, manager, stream, publish } = await newStream();
    await publish("orders", "same", { msgID: "1" });
    const first = await consumerOf(place);
    const [old] = await first.take(1);
    await manager.streams.delete(stream);
    await manager.streams.add({ name: stream, subjects: [`${stream}.>`] });
    await expect(first.next(1, never)).rejects.toThrow(/consumer/);
    await publish("orders", "same", { msgID: "1" });
    expect((await (await consumerOf(place)).take(1))[0].id).not.toBe(old.id);
  });

  test("a Nats-Msg-Id that is used again on another subject does not lose a message in silence", async () => {
    const { place, stream } = await newStream();
    const [publisher, headers] = [await publisherTo(place), { "Nats-Msg-Id": "theirs" }];
    await publisher.send("own");
    for (const body of ["order", "repeat"]) await publisher.send(body, { headers });
    const received = await (await consumerOf(place)).take(2);
    expect(received[1]).toMatchObject({ chosenId: "theirs" });
    await expect(publisher.send("receipt", { topic: `${stream}.receipts`, headers })).rejects.toThrow(/NATS dropped/);
  });

  test("an ordinary client's key is read, and its headers can be passed on with many messages", async () => {
    const { place, stream, publish } = await newStream();
    const given = natsHeaders();
    given.set("Baton-Key", "order-1");
    await publish("orders", "order", { msgID: "theirs", headers: given });
    const [{ key, headers }] = await (await consumerOf(place)).take(1);
    expect(key).toBe("order-1");
    const items = { url, topic: `${stream}.items` };
    const publisher = await publisherTo(items);
    for (const body of "ab") await publisher.send(body, { headers });
    expect(bodies(await (await consumerOf(items)).take(2))).toEqual(["a", "b"]);
  });

  test("a copy of Baton's message on another subject is not a repeat", async () => {
    const { stream, publish } = await newStream();
    const headers = natsHeaders();
    headers.set("baton-id", "one");
    for (const subject of ["orders", "audit"]) await publish(subject, "same", { headers });
    const [order, copy] = await (await consumerOf({ url, topic: `${stream}.*` })).take(2);
    expect(copy.id).not.toBe(order.id);
  });

  test("a program that embeds Baton can still reconnect its own client", async () => {
    const own = await connect({ servers: new URL(url).host, reconnectTimeWait: 10 });
    onTestFinished(() => own.close());
    await publisherTo({ url });
    const statuses = own.status();
    await own.reconnect();
    for await (const { type } of statuses) if (type === "reconnect") break;
    expect(await own.rtt()).toBeGreaterThanOrEqual(0);
  });

  test("a work queue is emptied by a group whose name NATS would refuse", async () => {
    const { place, manager, stream, publish } = await newStream({ retention: "workqueue" });
    await publish("orders", "a");
    const consumer = await consumerOf({ ...place, group: "shop.orders/eu 1" });
    await consumer.acknowledge(await consumer.take(1));
    await expect.poll(async () => (await manager.streams.info(stream)).state.messages).toBe(0);
  });

  test("goes on where someone else's consumer of the group's name stopped, and never changes it", async () => {
    const { place, manager, stream, publish } = await newStream();
    for (const body of "abc") await publish("orders", body);
    await manager.consumers.add(stream, {
      durable_name: "tests",
      filter_subject: place.topic,
      ack_policy: "explicit",
      max_deliver: 3,
    });
    await expect(consumerOf(place)).rejects.toThrow(/must have a max_deliver of -1/);
    const { config } = await manager.consumers.update(stream, "tests", { max_deliver: -1 });
    await (await (await manager.jetstream().consumers.get(stream, "tests")).next()).ackAck();
    expect(bodies(await (await consumerOf(place)).take(2))).toEqual(["b", "c"]);
    expect((await manager.consumers.info(stream, "tests")).config).toEqual(config);
  });

  test("a pause holds a bounded share, and uses up no delivery", async () => {
    const { place, manager, stream, publish } = await newStream();
    await Promise.all(Array.from({ length: 100 }, (_, number) => publish("orders", `${number}`)));
    const consumer = await consumerOf(place);
    await consumer.next(100, never);
    // Whatever had lapsed would go to this pull, which waits past that time.
    await manager.consumers.update(stream, "tests", { max_ack_pending: 64 });
    const other = await manager.jetstream().consumers.get(stream, "tests");
    expect(await other.next({ expires: ACK_WAIT_MS + 1000 })).toBeNull();
    expect(await other.info()).toMatchObject({ num_ack_pending: 64, num_redelivered: 0, num_pending: 36 });
  });

  test("a message with headers that the library cannot read blocks nothing", async () => {
    const { place, manager } = await newStream();
    const headers = { encode: () => Buffer.from("NATS/1.0\r\nbad name: 1\r\n\r\n") };
    await manager.connection.request(place.topic, "a", { headers });
    const [message] = await (await consumerOf(place)).take(1);
    expect(Object.keys(message.headers)).toEqual(["baton-unreadable-headers"]);
  });

  test("logs in with a token", async () => {
    const address = await serverWith('authorization { token: "s3cret" }');
    await publisherTo({ url: `nats://s3cret@${address}` });
    await expect(publisherTo({ url: `nats://wrong@${address}` })).rejects.toThrow(
      /refused the user, password or token/,
    );
  });

  test("shows a client certificate, and says when one is wanted", async () => {
    const [ca, folder] = [process.env.TEST_DATABASE_CA, tempFolder()];
    const [cert, key] = [join(folder, "client.pem"), join(folder, "client.key")];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=client".split(" ");
    execFileSync("openssl", [...request, "-out", cert, "-keyout", key], { stdio: "ignore" });
    const own = join(dirname(ca), "server");
    const address = await serverWith(
      `tls { cert_file: "${own}.pem", key_file: "${own}.key", ca_file: "${cert}", verify: true }`,
    );
    await publisherTo({ url: `tls://${address}?ssl-ca=${ca}&ssl-cert=${cert}&ssl-key=${key}` });
    await expect(publisherTo({ url: `tls://${address}?ssl-ca=${ca}` })).rejects.toThrow(/wants a client certificate/);
  });

  test("logs in with credentials", async () => {
    const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
    const address = await serverWith(`operator: "${jwt(operator, operator, "operator")}"
      resolver: MEMORY
      resolver_preload: { ${account.getPublicKey()}: "${jwt(operator, account, "account")}" }`);
    const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n\n`;
    const file =
      block("NATS USER JWT", jwt(account, user, "user")) + block("USER NKEY SEED", Buffer.from(user.getSeed()));
    await publisherTo({ url: `nats://${address}?creds=${btoa(file)}` });
    await expect(publisherTo({ url: `nats://${address}` })).rejects.toThrow(/refused/);
  });
});

/** Starts a server of the test's own, and gives its address. */
function serverWith(settings: string): Promise<string> {
  const file = join(tempFolder(), "nats.conf");
  writeFileSync(file, `${settings}\n`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const server = spawn("nats-server", ["-a", "127.0.0.1", "-p", "-1", "-c", file], { env });
  onTestFinished(() => void server.kill("SIGKILL"));
  return new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("nats-server ended")));
    createInterface(server.stderr).on(
      "line",
      (line) => /client connections on/.test(line) && resolve(line.split(" ").at(-1)),
    );
  });
}

function jwt(issuer, subject, type: string): string {
  const limits = { subs: -1, conn: -1, data: -1, payload: -1 };
  const claims = {
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    nats: { type, version: 2, ...limits, limits },
  };
  const signed = [{ typ: "JWT", alg: "ed25519-nkey" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
}
