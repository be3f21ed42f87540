import { createHmac } from "node:crypto";
import { onTestFinished, vi } from "vitest";
import { openRig } from "./rig.ts";

export const HOOK = "webhook: { secret: hub }";
export const SHOWING = 'tasks: { a: { set: { a: 1 } } }\noutputs: { fired: "${{ trigger }}" }';

/** A rig whose `post` sends a signed body to the webhook `hook` of the flow `f`. */
export async function openHooked(options = {}) {
  vi.stubEnv("BATON_SECRET_HUB", "sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const rig = await openRig(options);
  return {
    ...rig,
    async post(body, id?) {
      const payload = JSON.stringify(body);
      const signature = `sha256=${createHmac("sha256", "sesame").update(payload).digest("hex")}`;
      const headers = {
        "content-type": "application/json",
        "x-hub-signature-256": signature,
        ...(id && { "x-delivery-id": id }),
      };
      const answer = await rig.app.inject({ method: "POST", url: "/v1/hooks/f/hook", payload, headers });
      return { ...answer.json(), status: answer.statusCode };
    },
    async start(flow, input = {}) {
      const { body } = await rig.request("POST", "/v1/runs", { flow, input });
      await rig.clock.rest();
      return body;
    },
    /** Oldest first, each as its outcome and subject. */
    told: async (path = "f/hook") => (await rig.record(path)).map(({ outcome, subject }) => `${outcome} ${subject}`),
  };
}
