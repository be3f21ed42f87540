import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { ROOT } from "../../scripts/project.js";
import { startProcess } from "../support/cli.ts";
import { tempFolder } from "../support/folder.ts";
import { startServer } from "../support/server.ts";

/** A real server on a copy of an example's folder. `changes` are to the text of `flows`, mostly to shorten their waits. */
export async function serveJob(name: string, changes: Record<string, string> = {}, env = {}, flows = [name]) {
  const cwd = tempFolder();
  cpSync(join(ROOT, "examples", name), cwd, { recursive: true });
  function edit(replacements: Record<string, string>, flow = name) {
    const file = join(cwd, `${flow}.yaml`);
    let text = readFileSync(file, "utf8");
    for (const [old, next] of Object.entries(replacements)) {
      expect(text).toContain(old);
      text = text.replace(old, next);
    }
    writeFileSync(file, text);
  }
  for (const flow of flows) edit(changes, flow);
  const server = await startServer({ cwd, env, args: ["--flows", "."] });
  const get = async (path: string) => (await server.request("GET", path)).body;
  const eventually = <T>(look: () => Promise<T>) => vi.waitUntil(look, { timeout: 30_000, interval: 25 });
  return {
    server,
    cwd,
    edit,
    get,
    eventually,
    node: (...args: string[]) => startProcess(process.execPath, args, { cwd, env }),
    /** Runs a command that must succeed, and gives what it printed. */
    async baton(...words: string[]) {
      const { code, stdout, stderr } = await server.baton(...words);
      expect(code, stderr).toBe(0);
      return stdout.trimEnd();
    },
    start: async (input: object) => (await server.request("POST", "/v1/runs", { flow: name, input })).body.id,
    /** Waits until the run's newest attempt is of this task, and open. */
    reached: (id: string, task: string) =>
      eventually(async () => {
        const last = (await get(`/v1/runs/${id}`)).attempts.at(-1);
        return last?.task === task && !last.endedAt && last;
      }),
    ended: (id: string) => get(`/v1/runs/${id}?waitMs=30000`),
  };
}

export const pathOf = ({ attempts }) => attempts.map(({ task }) => task).join(" ");
