import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Flows(): ReactElement {
  return <Page title="Flows" />;
}
