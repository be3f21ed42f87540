import { useQuery } from "@tanstack/react-query";
import { useEffect, useEffectEvent } from "react";
import { call, path } from "../../api/client.ts";
import type { Submitted } from "./drafts.ts";
import { type Format, nullIfMissing, type Stored } from "./formats.ts";

const REFRESH_MS = 3000;

/** Once a submission no longer waits, tells what the server has under its name. */
export function useVerdict(
  format: Format,
  submitted: Submitted | undefined,
  onDecided: (stored: Stored | null) => void,
): void {
  const { data: decided } = useQuery({
    queryKey: ["verdict", submitted?.id],
    async queryFn() {
      if (!submitted || (await call("GET", path`/v1/submissions/${submitted.id}`).catch(nullIfMissing))) return null;
      return { stored: await format.read(submitted.name, submitted.version) };
    },
    enabled: submitted !== undefined,
    refetchInterval: REFRESH_MS,
    // The same text gets the same id when it is sent again.
    gcTime: 0,
  });
  const tell = useEffectEvent(onDecided);
  useEffect(() => {
    if (decided) tell(decided.stored);
  }, [decided]);
}
