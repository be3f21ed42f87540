import { shownLog } from "../../runtime/sealing/shown.ts";
import { bodyText } from "../../service/http-exchange.ts";
import { logChange, logRoom } from "../../service/workers/log.ts";
import { NO_CONTENT, type Routes } from "./call.ts";
import { changeTask, shownTask, withTask } from "./lookup.ts";

export const TASK_ROUTES: Routes = {
  "GET /tasks/:id": (call) => withTask(call, call.segment("id"), shownTask),
  "POST /tasks/:id/log": async (call) => {
    const room = await logRoom(call.needs, call.segment("id"));
    await changeTask(call, call.segment("id"), (live, attempt) =>
      logChange(live, attempt, bodyText(call.request), room),
    );
  },
  "GET /tasks/:id/log": async (call) => {
    const taskId = call.segment("id");
    const { store } = call.needs;
    const owner = await withTask(call, taskId, ({ run }, { seq }) => ({ run: run.head.id, attempt: seq }));
    const stored: Awaited<ReturnType<typeof store.readLogs>> = [];
    for (let known = -1; stored.length > known; ) {
      known = stored.length;
      stored.push(...(await store.readLogs({ ...owner, after: stored.at(-1)?.n ?? 0 })));
    }
    // The run is read last, so it has the masks for all that its log had.
    const entries = await shownLog(store, await withTask(call, taskId, ({ run }) => run.head), stored);
    const logs = entries.map(({ text, at, masked }) => ({ log: text, taskId, createdTime: at, masked }));
    return logs.length > 0 ? logs : NO_CONTENT;
  },
};
