import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import type { LogPage } from "../../../src/service/runs/logs.ts";
import { call, withQuery } from "../../api/client.ts";
import { queryClient } from "../../api/queries.ts";
import type { Picture } from "./picture.ts";

const MAX_CHARACTERS = 200_000;
const MAX_BLOCKS = 1000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours and movements mean nothing here
const TERMINAL_CODES = /\u001b\[[\d;?]*[a-zA-Z]/g;

/** What one attempt wrote to one stream before another came between. */
type Block = LogPage["entries"][number];

interface Tail {
  blocks: Block[];
  isCut: boolean;
  /** Its task writes on, but the rest is stored only when it ends. */
  isFull?: boolean;
  next: number;
  /** How long the run's log is known to have been when this was last read to its end. */
  readTo: number;
}

const NOTHING: Tail = { blocks: [], isCut: false, next: 0, readTo: -1 };

/** The end of a run's log, or of one attempt's, which grows as the picture tells of more. */
export function useLogTail({ run }: Picture, attempt?: number): { tail: Tail | undefined; error: Error | null } {
  const queryKey = ["log", run.id, attempt];
  const { data, error, isFetching, refetch } = useQuery({
    queryKey,
    gcTime: 0,
    structuralSharing: false,
    async queryFn({ signal }) {
      const tail = queryClient.getQueryData<Tail>(queryKey) ?? NOTHING;
      const url = withQuery(`/v1/runs/${run.id}/logs`, { attempt, after: tail.next, page: "last" });
      const { entries, next, skipped, full, more } = await call<LogPage>("GET", url, undefined, signal);
      return {
        ...extended(skipped ? { ...NOTHING, isCut: true } : tail, entries),
        isFull: entries.length > 0 ? full : tail.isFull,
        next,
        readTo: more ? -1 : run.logCount,
      };
    },
  });
  useEffect(() => {
    if (data && data.readTo < run.logCount && !isFetching && !error) void refetch();
  }, [data, run.logCount, isFetching, error, refetch]);
  return { tail: data, error };
}

function extended(tail: Tail, entries: Block[]): Pick<Tail, "blocks" | "isCut"> {
  const blocks = [...tail.blocks];
  for (const entry of entries) {
    const last = blocks.at(-1);
    const goesOn = last?.attempt === entry.attempt && last.stream === entry.stream;
    // A worker sends lines without their ends, and a command sends pieces of lines.
    const text = entry.stream === "worker" && !entry.text.endsWith("\n") ? `${entry.text}\n` : entry.text;
    if (goesOn) blocks[blocks.length - 1] = { ...last, text: last.text + text, masked: last.masked ?? entry.masked };
    else blocks.push({ ...entry, text });
  }
  const kept: Block[] = [];
  let room = MAX_CHARACTERS;
  for (const block of blocks.toReversed().slice(0, MAX_BLOCKS)) {
    if (room <= 0) break;
    kept.push({ ...block, text: block.text.slice(-room).replace(TERMINAL_CODES, "") });
    room -= block.text.length;
  }
  return { blocks: kept.reverse(), isCut: tail.isCut || room < 0 || kept.length < blocks.length };
}
