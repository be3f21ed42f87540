import { hostname } from "node:os";
import type { Processes } from "../runtime/cluster/cluster.ts";
import { identifySelf } from "../tasks/command/process-group.ts";
import { processTable } from "../tasks/command/process-table.ts";

/** A host's name proves little: a pod that is replaced keeps it, and containers on the host's network share it. */
export async function localProcesses(): Promise<Processes> {
  const self = { host: hostname(), ...processTable.place(), ...(await identifySelf()) };
  return {
    self,
    async hasExited({ host, boot, namespace, pid, birth }, isPredecessor) {
      if (host !== self.host || boot !== self.boot) return false;
      // A container that is restarted gets a new namespace, and cannot look into the old one.
      if (namespace !== self.namespace) return isPredecessor;
      const found = await processTable.find(Number(pid));
      return !found?.isLive || found.birth !== birth;
    },
  };
}
