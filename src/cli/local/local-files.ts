import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Launch } from "../../engine/run.ts";
import { passedBy } from "../../runtime/passed-files.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { runFiles } from "../../service/runs/files.ts";
import { type Bytes, type Content, contentOf } from "../../store/blobs/content.ts";

const CALLER = "baton run";

/** The files that a local run is given. Its inputs are checked before there is a store, so each is read twice. */
export class LocalFiles {
  private readonly opens = new Map<string, () => Bytes>();

  async note(open: () => Bytes): Promise<Content> {
    const content = await contentOf(open());
    this.opens.set(content.sha256, open);
    return content;
  }

  async passTo({ store: { blobs }, namespace, limits }: Needs, launch: Launch): Promise<Launch> {
    for (const [sha256, open] of this.opens)
      if ((await blobs.put(blobs.upload(namespace, CALLER), open(), limits)).sha256 !== sha256)
        throw new Refusal("invalid", "A file of --input-file is a pipe, or changed while it was being read.");
    return { ...launch, passed: passedBy({ caller: CALLER, reads: true }, launch.input) };
  }
}

/** A local run's store goes when the run ends, and its files with it. */
export async function saveFiles({ runs, store }: Needs, run: string, folder: string): Promise<void> {
  for (const { task, item, path, sha256 } of (await runs.readRun(run, runFiles)) ?? []) {
    const file = join(folder, task, String(item ?? ""), path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, store.blobs.read({ run }, sha256));
  }
}
