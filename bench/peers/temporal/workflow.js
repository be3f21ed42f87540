import { proxyActivities } from "@temporalio/workflow";

const { step } = proxyActivities({ startToCloseTimeout: "1 minute" });

export async function chain(steps, first) {
  let payload = first;
  for (let done = 0; done < steps; done++) payload = await step(payload);
  return payload;
}
