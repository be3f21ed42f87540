import { expect, test } from "vitest";
import { connect } from "../../src/library/index.ts";
import { describeBrokers } from "../support/brokers.ts";
import { publisherTo } from "../tasks/brokers/clients.ts";
import { PLACES } from "../tasks/brokers/places.ts";
import { describeConsole, openConsole } from "./browser.ts";

describeConsole("messages that started no run", () => {
  describeBrokers(["Kafka"], (_name, url) => {
    test("are fetched, fired again and discarded from the command line, the library and the console", async () => {
      const [{ server, page, inspect }, place] = [await openConsole(), await PLACES.Kafka(url)];
      const apply = (type) =>
        server.request("POST", "/v1/flows", {
          file: "f.yaml",
          source: `inputs: { n: { type: ${type} } }
triggers: { t: { message: { url: "${url}", topic: ${place.topic} }, input: { n: "\${{ trigger.message.body }}" } } }
tasks: { note: { set: { done: true } } }`,
        });
      const publisher = await publisherTo(place);
      const binary = Buffer.from([0xff, 0x41]);
      for (const body of ["one", "two", "three", binary, "5"]) await publisher.send(body, { key: "k" });
      await apply("integer");
      const inputs = async () => (await server.request("GET", "/v1/runs")).body.map(({ input }) => input.n).reverse();
      await expect.poll(inputs).toEqual([5]);

      const triggers = async (...words) => (await server.baton("triggers", "f", "t", ...words)).stdout;
      expect(await triggers()).toContain("enabled, 4 to fire again");
      const [one, two, , unread] = JSON.parse(await triggers("--missed", "--json")).map(({ entry }) => String(entry));
      expect(JSON.parse(await triggers("--event", one)).message).toMatchObject({ body: "one", key: "k" });
      expect(await triggers("--event", unread)).toBe(binary.toString());
      expect(await triggers("--discard", two)).toBe("Discarded: 1\n");
      expect(await triggers("--fire", "all")).toBe("Fired: 0\nReached no run again, and still kept: 3\n");

      const baton = await connect({ url: server.url, key: server.key });
      const { entry } = (await baton.missedEvents("f", "t")).at(-1);
      const chunks = [];
      for await (const chunk of baton.unreadBytes("f", "t", entry)) chunks.push(chunk);
      expect(Buffer.concat(chunks)).toEqual(binary);
      await baton.close();

      await apply("any");
      await page.goto("/flows/f?tab=triggers");
      await page.getByText("3 events reached no run").waitFor();
      await inspect("triggers-missed");
      await page.getByRole("button", { name: "Fire all again" }).click();
      await page.getByText("2 fired, and 1 reached no run again").waitFor();
      expect(await inputs()).toEqual([5, "one", "three"]);
      await page.getByRole("button", { name: "Discard all" }).click();
      await page.getByRole("dialog").getByRole("button", { name: "Discard all" }).click();
      await page.getByText("1 event reached no run").waitFor({ state: "detached" });
    });
  });
});
