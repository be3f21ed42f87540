import { CirclePause } from "lucide-react";
import type { ReactNode } from "react";
import type { HoldsJson } from "../src/service/holds/operations.ts";
import { describeHeldWork, describeHold } from "../src/service/holds/wording.ts";
import { call } from "./api/client.ts";
import { useGet } from "./api/queries.ts";
import { useMay } from "./api/session.ts";
import { ActionButton } from "./ui/action-button.tsx";
import { When } from "./ui/time.tsx";

export function HoldBanner(): ReactNode {
  const may = useMay();
  const { data } = useGet<HoldsJson>(may("read") ? "/v1/holds" : undefined);
  if (!data?.holds.length) return null;
  return (
    <div className="banner">
      <CirclePause aria-hidden />
      <span>
        {data.holds.map((hold) => (
          <span key={`${hold.wholeServer} ${hold.flow}`}>
            {describeHold(hold)} (<When at={hold.since} />
            ).{" "}
          </span>
        ))}
        {describeHeldWork(data)}
      </span>
      {may("operate") && (
        <ActionButton label="Release" title="Release the hold" act={() => call("POST", "/v1/release", {})}>
          <p>The runs that wait will go on.</p>
        </ActionButton>
      )}
    </div>
  );
}
