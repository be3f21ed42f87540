// A peer's SDK gets a process of its own. Some hook every promise, which would slow the load for all the others.
import { fork } from "node:child_process";
import { once } from "node:events";
import { newPayload, relay, rotate, STEPS } from "../loads/relay.js";
import { whileServing } from "../servers.js";

/** Starts a program that calls `serveRounds`. Gives `work` a function that plays a round there, and gives its tasks a second. */
export function withWorkerProcess(file, args, work) {
  const child = fork(file, args);
  const ended = once(child, "exit").then(([code]) => new Error(`${file} ended with ${code}`));
  async function answer() {
    const next = await Promise.race([once(child, "message"), ended]);
    if (next instanceof Error) throw next;
    return next[0];
  }
  async function play(inFlight, seconds, runMs) {
    child.send({ inFlight, seconds });
    const round = await answer();
    for (const ms of round.runMs) runMs.push(ms);
    return round.rate;
  }
  return whileServing(child, () => answer().then(() => work(play)));
}

/** `run` takes a payload through the ten steps, and gives the run's output. A wrong one ends this process. */
export function serveRounds(run) {
  async function playRun(lane) {
    const payload = newPayload(200);
    if ((await run(payload, lane)) !== rotate(payload, STEPS)) throw new Error("A run has the wrong output");
  }
  process.on("message", async ({ inFlight, seconds }) => {
    const runMs = [];
    process.send({ rate: await relay([...Array(inFlight).keys()], seconds, playRun, runMs), runMs });
  });
  process.send("ready");
}
