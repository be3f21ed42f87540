import * as z from "zod";
import { type Bytes, SHA256 } from "../../store/blobs/content.ts";
import { operation } from "../operation.ts";

const HASH = z.string().regex(SHA256);
export const CONTENT = z.object({ bytes: z.int(), sha256: HASH });

export const uploadFile = operation(
  {
    needs: ["operate", "work"],
    summary: "Keeps a file for an hour, so that a flow or a run can be given it",
    request: z.strictObject({}),
    answer: CONTENT,
  },
  ({ store: { blobs }, namespace, limits }, caller, _request, body: Bytes, signal?: AbortSignal) =>
    blobs.put(blobs.upload(namespace, caller.name), body, limits, signal),
);

export const checkUploads = operation(
  {
    needs: "operate",
    summary: "Says which files must be uploaded, and keeps the others for an hour",
    request: z.strictObject({ sha256: z.array(HASH).max(1000) }),
    answer: z.object({ missing: z.array(HASH) }),
  },
  async ({ store, namespace }, { flows, name }, { sha256 }) => {
    // A key that is limited to some flows learns nothing of the others' files.
    const caller = flows && name;
    const readable = await store.blobs.held({ namespace, caller }, sha256);
    const held = await store.transaction(({ blobs }) => blobs.hold(store.blobs.upload(namespace, caller), readable));
    return { missing: sha256.filter((hash) => !held.includes(hash)) };
  },
);
