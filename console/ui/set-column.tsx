import type { Column } from "./table.tsx";
import { When } from "./time.tsx";

/** Where a secret or a setting comes from. */
export const SET_COLUMN: Column<{ source: "store" | "environment"; setAt: string | null; setBy: string | null }> = {
  head: "Set",
  className: "extra",
  cell: ({ source, setAt, setBy }) =>
    source === "store" ? (
      <>
        <When at={setAt} /> by {setBy}
      </>
    ) : (
      "in the server's environment"
    ),
};
