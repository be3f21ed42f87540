import { passedBy } from "../../runtime/passed-files.ts";
import { maskedError, Unopened } from "../../runtime/sealing/masks.ts";
import { passedAtStart } from "../passed-by-caller.ts";
import { ONE_RUN, readExistingRun, runOperation } from "./find.ts";
import { RUN } from "./run-json.ts";
import { launchAndShowRun, START } from "./start.ts";

export const rerunRun = runOperation(
  {
    needs: "operate",
    summary: "Starts a new run of the latest version, with a run's trigger, time and inputs",
    request: ONE_RUN.extend(START.pick({ input: true, textInput: true, confirmed: true }).shape),
    answer: RUN,
  },
  async (parts, caller, { id, ...changes }) => {
    const head = await readExistingRun(parts, id, ({ run }) => run.head);
    if (head.unopened) throw new Unopened();
    const { masks, due } = head;
    await parts.catalog.refresh();
    const launch = await parts.definitions
      .dialect(head.dialect)
      .launchAgain(head, changes)
      .catch((error: unknown) => Promise.reject(maskedError(error, masks)));
    // A reference that gave the first run no file must not get one now, through what this caller may read.
    const passed = [passedBy({ run: id }, [head.input, head.extra]), passedAtStart(caller, changes, launch)];
    const again = { ...launch, masks, due, rerunOf: id, passed: passed.filter((each) => each !== undefined) };
    return launchAndShowRun(parts, caller, again);
  },
);
