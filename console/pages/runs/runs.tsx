import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Runs(): ReactElement {
  return <Page title="Runs" />;
}
