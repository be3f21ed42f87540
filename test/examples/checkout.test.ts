import { expect, test } from "vitest";
import { describeBrokers } from "../support/brokers.ts";
import { rabbitQueue } from "../tasks/brokers/places.ts";
import { serveJob } from "./job.ts";

describeBrokers(["RabbitMQ"], (_name, url) => {
  test("each order has one result, whichever of its messages comes first, and across a crash", async () => {
    const [orders, payments, results] = [await rabbitQueue(url), await rabbitQueue(url), await rabbitQueue(url)];
    const topics = Object.entries({ orders, payments, results }).map(([old, { topic }]) => [
      `topic: ${old}`,
      `topic: ${topic}`,
    ]);
    const job = await serveJob("checkout", Object.fromEntries(topics), { BATON_SECRET_BROKER: url }, [
      "checkout",
      "shop",
    ]);
    const { baton, server, get, eventually } = job;
    const shop = (trigger, order, cents = 1990) =>
      baton("start", "shop", "--trigger", trigger, "--input", `order=${order}`, "--input", `cents=${cents}`, "--wait");

    await shop("order", "A17");
    await eventually(async () => (await server.baton("why", "checkout/A17")).stdout.includes('the signal "paid"'));
    await shop("pay", "B18", 990);
    await eventually(async () => (await baton("triggers", "checkout", "paid")).includes("kept"));

    await server.kill();
    const repeated = Buffer.from('{"order": "B18", "cents": 1990}');
    for (const _ of [1, 2]) orders.channel.sendToQueue(orders.topic, repeated, { messageId: "order-B18" });
    await server.restart();
    await shop("pay", "A17");

    const read = await eventually(async () => {
      const runs = await get("/v1/runs?flow=shop&status=succeeded");
      const found = runs.filter(({ trigger }) => trigger === "result");
      return found.length >= 2 && found;
    });
    const logs = await Promise.all(read.map(({ id }) => baton("logs", id, "read_result")));
    expect(logs.sort()).toEqual(["read_result | A17 is paid", "read_result | B18 is underpaid"]);
    expect((await get("/v1/runs?flow=checkout")).map(({ status }) => status)).toEqual(["succeeded", "succeeded"]);
  });
});
