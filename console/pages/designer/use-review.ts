import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { DraftReview } from "../../../src/flow/operations/drafts.ts";
import { type Format, review } from "./formats.ts";

const PAUSE_MS = 250;

export interface Checked {
  /** The latest answer, and the text that it is about. */
  found: (DraftReview & { text: string }) | undefined;
  isCurrent: boolean;
  error: Error | null;
}

/** The text as it was when typing last paused. */
export function useSettled(text: string, pauseMs: number): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), pauseMs);
    return () => clearTimeout(timer);
  }, [text, pauseMs]);
  return settled;
}

/** Has the server check the text whenever typing pauses. */
export function useReview(format: Format, text: string, from: string | undefined): Checked {
  const settled = useSettled(text, PAUSE_MS);
  const { data, error } = useQuery({
    queryKey: ["review", format.dialect, from, settled],
    queryFn: async ({ signal }) => ({ ...(await review(format, settled, from, signal)), text: settled }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return { found: data, isCurrent: data?.text === text, error };
}
