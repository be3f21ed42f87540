import { setTimeout as sleep } from "node:timers/promises";

const ROOM_CHECK_MS = 1000;

/** For what a task needs before it begins. A full disk is no fault of the task's, so it waits, until its signal fires. */
export async function onceThereIsRoom<T>(write: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!/^(ENOSPC|EDQUOT)$/.test((error as NodeJS.ErrnoException).code ?? "")) throw error;
      await sleep(ROOM_CHECK_MS, undefined, { signal }).catch(() => Promise.reject(error));
    }
  }
}
