import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Approvals(): ReactElement {
  return <Page title="Approvals" />;
}
