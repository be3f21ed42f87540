import { canRetry } from "../../src/conductor/graph/retry.ts";
import { rowsOf } from "../../src/conductor/routes/lookup.ts";
import { hasEnded } from "../../src/engine/run.ts";
import { hasUndosLeft } from "../../src/engine/undo-state.ts";
import { Refusal } from "../../src/runtime/refusal.ts";
import { migratorsFor } from "../../src/service/runs/migrate.ts";
import { RULES } from "./auditor.ts";
import { UNANSWERED } from "./server.ts";
import { EDITED, idOf, renames, stepsOf } from "./versions.ts";

const RETRY_MS = 500;
const POLL_MS = 5000;

const control = (command) => ({ type: "control", command });
const isRevivable = ({ run: { head } }) => head.dialect === "conductor" && hasEnded(head.status);

/** The event for each command, where the API would let it through. */
const COMMANDS = {
  cancel: () => ({ type: "cancel", reason: "No longer needed" }),
  force: () => ({ type: "cancel", force: true }),
  pause: () => ({ type: "pause" }),
  resume: () => ({ type: "resume" }),
  retry: (live) => isRevivable(live) && canRetry(rowsOf(live)) && control({ op: "retry", resumeChildren: false }),
  "retry in children": (live) =>
    isRevivable(live) && canRetry(rowsOf(live)) && control({ op: "retry", resumeChildren: true }),
  "retry a flow": ({ run }) =>
    run.head.dialect === "flow" &&
    ["failed", "canceled"].includes(run.head.status) &&
    control({ op: hasUndosLeft(run) ? "undo" : "retry" }),
  restart: (live) => isRevivable(live) && control({ op: "restart" }),
};

/** Those who start runs, work on them and operate them. Each request goes to any server. */
export class Clients {
  /** How many have something left to do. Workers that only wait for work do not count. */
  busy = 0;
  private tickets = 0;

  constructor(world) {
    this.world = world;
  }

  begin() {
    const { random, plan, library } = this.world;
    // Few kinds, so that runs meet at the same limits and keys.
    const kinds = Array.from({ length: random.between(1, 2) }, () => random.pick(library.workloads));
    for (let runs = random.between(2, 3); runs > 0; runs--) this.track(this.start(random.pick(kinds).launch));
    for (const queue of new Set(kinds.flatMap(({ queues }) => queues)))
      for (let workers = plan.workers; workers > 0; workers--) this.poll(queue).catch(this.world.crashed);
  }

  private track(activity) {
    this.busy++;
    activity.then(() => this.busy--, this.world.crashed);
  }

  private sleep(mostMs) {
    return this.world.scheduler.sleep(this.world.random.spread(mostMs));
  }

  /** Tries until some server answers. */
  private async ask(work) {
    const { servers, random, scheduler } = this.world;
    for (;;) {
      const serving = servers.filter(({ isServing }) => isServing);
      const answer = serving.length > 0 ? await random.pick(serving).request(work) : UNANSWERED;
      if (answer !== UNANSWERED) return answer;
      await scheduler.sleep(RETRY_MS);
    }
  }

  private async start(launch) {
    const { world } = this;
    await this.sleep(world.plan.stormMs);
    const id = await this.ask((runtime) => runtime.start(launch, "starter", ({ run }) => run.head.id));
    if (id instanceof Refusal) return world.count("start refused");
    world.auditor.started(id);
    if (launch.flow === "edited") this.track(this.keepMigrating(id));
    if (world.random.chance(0.3)) this.track(this.awaitEnd(id));
    while (world.random.chance(world.plan.commandShare)) await this.operate(id);
  }

  private async keepMigrating(id) {
    const { random, database } = this.world;
    for (let left = random.between(2, 8); left > 0; left--) {
      await this.sleep(1500);
      const [from, to] = [database.tables.runs.get(id).head.flowVersion, random.between(1, EDITED.length)];
      const answer = await this.ask(async (runtime, needs) => {
        const migrator = await migratorsFor(needs, { to, map: renames(from, to) })(id);
        return runtime.send(id, (live) => {
          const { status, flowVersion, dialect } = live.run.head;
          if (flowVersion !== from || status === "succeeded") return undefined;
          const { change = [], after } = migrator(live);
          const event = COMMANDS[dialect === "flow" ? "retry a flow" : "retry"](after());
          return [change, event ? { event } : []].flat();
        });
      });
      const [, placeless] = /token is at "(?:\w+\.)*(\w+)", which has no place/.exec(answer?.message) ?? [];
      if (placeless && stepsOf(to).some(({ id, verb }) => idOf(placeless) === String(id) && verb !== "approval"))
        this.world.fail(RULES.refusals, `${id} from ${from} to ${to}: ${answer.message}`);
      if (answer) this.world.count(answer instanceof Refusal ? "migration refused" : "command: migrate");
    }
  }

  private awaitEnd(id) {
    return this.ask((runtime) => runtime.until(id, ({ head }) => hasEnded(head.status)));
  }

  private async operate(started) {
    const { random, database } = this.world;
    await this.sleep(1000);
    const children = database.tables.runs.get(started).all.flatMap(({ child }) => child ?? []);
    const id = children.length > 0 && random.chance(0.3) ? random.pick(children) : started;
    const name = random.pick(Object.keys(COMMANDS));
    await this.command(id, name);
    if (name !== "pause") return;
    await this.sleep(2000);
    await this.command(id, "resume");
  }

  private async command(id, name) {
    const send = (live) => {
      const event = COMMANDS[name](live);
      return event && { event, by: "operator" };
    };
    if (await this.ask((runtime) => runtime.send(id, send))) this.world.count(`command: ${name}`);
  }

  private async poll(queue) {
    const request = {
      queue,
      lanes: ["open", "guarded"],
      count: this.world.random.between(1, 2),
      waitMs: POLL_MS,
      worker: this.world.random.id(),
      view: ({ run }, { seq, claims }) => ({ run: run.head.id, attempt: seq, claims }),
    };
    for (;;) {
      for (const claim of await this.ask((runtime) => runtime.poll(request))) {
        this.world.auditor.claimed(claim);
        this.track(this.work(claim, request.worker));
      }
    }
  }

  private async work({ run, attempt }, worker) {
    const { world } = this;
    const { random, faults } = world;
    const send = (event) => this.ask((runtime) => runtime.send(run, { event, by: worker }));
    if (faults.strikes("silent worker")) return world.count("silent worker");
    await this.sleep(300);
    if (random.chance(0.1)) await send({ type: "heartbeat", attempt });
    if (faults.isStormy && random.chance(0.1))
      return send({ type: "release", attempt, delayMs: random.pick([0, 200]) });
    if (faults.strikes("late result")) {
      world.count("late result");
      await world.scheduler.sleep(random.between(900, 1500));
    }
    const report = async () => {
      const ticket = ++this.tickets;
      const outcome = { status: random.chance(0.2) ? "failed" : "succeeded", output: { ticket } };
      const isTaken = await send({ type: "report", attempt, worker, outcome });
      world.auditor.reported({ run, attempt, ticket }, isTaken);
    };
    if (faults.strikes("repeated result")) {
      world.count("repeated result");
      this.track(this.sleep(50).then(report));
    }
    await report();
  }
}
