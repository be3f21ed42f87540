import { randomBytes } from "node:crypto";
import { connect } from "baton-engine";
import { newPayload, relay, rotate, STEPS } from "./relay.js";

const STALL_MS = 60_000;

function flowText(queue) {
  const steps = Array.from({ length: STEPS }, (_, index) => {
    const payload = index === 0 ? "inputs.payload" : `tasks.step${index}.output.payload`;
    return `  step${index + 1}: { worker: { queue: ${queue}, input: { payload: "\${{ ${payload} }}" } } }`;
  });
  return `inputs: { payload: { type: string } }
tasks:
${steps.join("\n")}
outputs: { payload: "\${{ tasks.step${STEPS}.output.payload }}" }
`;
}

/** Runs of ten worker tasks, which one program starts, serves and awaits through the library, as the manual shows. */
export async function withWorkers({ url, key }, inFlight, work, name = `bench_${randomBytes(4).toString("hex")}`) {
  const baton = await connect({ url, key });

  async function playRun() {
    const payload = newPayload(200);
    const { id } = await baton.start(name, { payload });
    const { output } = await baton.wait(id);
    if (output?.payload !== rotate(payload, STEPS)) throw new Error(`The run ${id} has the wrong output`);
  }

  async function play(seconds, runMs) {
    // Closing rejects the waits, which would otherwise go on for ever after a server's death.
    const stall = setTimeout(() => baton.close({ drainMs: 0 }), seconds * 1000 + STALL_MS);
    return relay(Array.from({ length: inFlight }), seconds, playRun, runMs).finally(() => clearTimeout(stall));
  }

  try {
    await baton.load({ name, text: flowText(name) });
    await baton.work(name, ({ payload }) => ({ payload: rotate(payload, 1) }), { concurrency: inFlight });
    return await work(play);
  } finally {
    await baton.close();
  }
}
