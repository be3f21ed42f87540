/** Each run's input says which message started it. */
export function flowFor({ url, topic }) {
  const input = { number: "${{ trigger.message.body.number }}", key: "${{ trigger.message.key }}" };
  return {
    inputs: { number: { type: "integer" }, key: { type: "string" } },
    triggers: { orders: { message: { url, topic }, input } },
    tasks: { note: { set: { seen: "true" } } },
    vars: { seen: false },
  };
}

/** Oldest first. */
export async function readRuns(client, flow) {
  const runs = [];
  for (;;) {
    const before = runs.length > 0 ? `&before=${runs.at(-1).id}` : "";
    const page = await client.json("GET", `/runs?flow=${flow}&limit=1000${before}`);
    if (page.length === 0) return runs.reverse();
    runs.push(...page);
  }
}

export function* problemsOf(runs, { confirmed, doubtful }) {
  const [seen, latest] = [new Set(), new Map()];
  for (const { id, status, input } of runs) {
    const { number, key } = input;
    if (status !== "succeeded") yield `The run ${id} is ${status}`;
    if (seen.has(number)) yield `Message ${number} started a second run, ${id}`;
    seen.add(number);
    if (doubtful.has(number)) continue;
    if (!confirmed.has(number)) yield `The run ${id} is of message ${number}, which the broker did not confirm`;
    if (number < latest.get(key)) yield `Message ${number} started after ${latest.get(key)}, with the same key`;
    latest.set(key, number);
  }
  for (const number of confirmed) if (!seen.has(number)) yield `Message ${number} started no run`;
}
