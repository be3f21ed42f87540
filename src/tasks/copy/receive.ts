import { createHash, randomBytes } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type ReadEntry, UnpackSync } from "tar";
import type { Json } from "../../expressions/json.ts";
import { inSlices, type Sliced } from "../../expressions/slices.ts";
import { isStoreFile, StoreFileError } from "../../store/drivers/open-files.ts";
import type { Half } from "./half.ts";
import { type Link, makeLinks } from "./links.ts";
import { DRAFT, END } from "./send.ts";

/** Every 512 bytes may be another file to make. */
const SLICE_BYTES = 16 * 1024;

type Totals = { files: number; bytes: number };

/** Unpacks beside the destination, and moves into place only what is whole and on disk. */
export async function receive(half: Half): Promise<Json> {
  const { path, name, signal, keep } = half;
  const isFolder = (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
  const within = isFolder || path.endsWith("/") ? path : dirname(path);
  const draft = join(within, DRAFT + randomBytes(8).toString("hex"));
  await keep({ draft });
  signal.throwIfAborted();
  await mkdir(within, { recursive: true });
  await mkdir(draft, { mode: 0o700 });
  try {
    await unpack(half, draft);
    const [entry, other] = await readdir(draft, { withFileTypes: true });
    if (!entry || other) throw new Error("The source is neither a file nor a folder");
    const copied = join(draft, entry.name);
    // A folder that is there already is the copy's own place, so that a second copy does not nest inside the first.
    const goesInside = path.endsWith("/") || (isFolder && !entry.isDirectory());
    const target = goesInside ? join(path, name === ".." ? "." : name) : path;
    const totals = await settle(copied, { files: 0, bytes: 0 });
    const moves = await planMoves(copied, target, stat);
    signal.throwIfAborted();
    for (const [from, to] of moves) await rename(from, to);
    for (const folder of new Set(moves.map(([, to]) => dirname(to)))) await sync(folder);
    return { path: target, ...totals };
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function unpack({ pipe, pipes, signal }: Half, draft: string): Promise<void> {
  const links: Link[] = [];
  function filter(entry: ReadEntry): boolean {
    // The owner is not kept, so a set-user-id file would run as whoever receives it.
    entry.mode &&= entry.mode & 0o777;
    if (entry.type === "SymbolicLink") links.push({ path: entry.path, target: entry.linkpath ?? "" });
    return entry.type !== "SymbolicLink";
  }
  // Each write has ended when it returns, so nothing is still being written when the draft is removed.
  const archive = new UnpackSync({
    cwd: draft,
    strict: true,
    preserveOwner: false,
    filter: (_path, entry) => filter(entry as ReadEntry),
  });
  let failure: unknown;
  archive.on("error", (error) => (failure ??= error));
  const hash = createHash("sha256");
  for (let n = 0; !failure; n++) {
    const piece = await pipes.take(pipe, n, signal);
    if (piece.startsWith(END)) {
      archive.end();
      if (piece !== END + hash.digest("hex")) failure ??= new Error("The copy's checksum is not that of its source");
      break;
    }
    const bytes = Buffer.from(piece, "base64");
    hash.update(bytes);
    await inSlices(writeTo(archive, bytes));
  }
  if (failure) throw failure;
  await makeLinks(draft, links);
}

function* writeTo(archive: UnpackSync, bytes: Buffer): Sliced<void> {
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    archive.write(bytes.subarray(at, at + SLICE_BYTES));
    yield;
  }
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

/** Counts the files, and has them written to disk. */
async function settle(path: string, totals: Totals): Promise<Totals> {
  const stats = await lstat(path);
  if (stats.isSymbolicLink()) return totals;
  if (stats.isDirectory()) for (const name of await readdir(path)) await settle(join(path, name), totals);
  else Object.assign(totals, { files: totals.files + 1, bytes: totals.bytes + stats.size });
  await sync(path);
  return totals;
}

/**
 * A folder is laid over one that exists: files of the same name are replaced, and the others stay. Only the link that
 * was named is followed, since an earlier copy may have made those inside.
 */
async function planMoves(
  from: string,
  to: string,
  look: (path: string) => Promise<Stats>,
): Promise<[from: string, to: string][]> {
  const [own, there] = await Promise.all([lstat(from), look(to).catch(() => undefined)]);
  if (there && isStoreFile(there)) throw new StoreFileError(to);
  if (there && own.isDirectory() !== there.isDirectory())
    throw new Error(`${to} is in the way: one of the two is a folder, and the other is not`);
  if (!there || !own.isDirectory()) return [[from, to]];
  const moves: [string, string][][] = [];
  for (const name of await readdir(from)) moves.push(await planMoves(join(from, name), join(to, name), lstat));
  return moves.flat();
}
