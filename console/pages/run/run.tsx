import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Run(): ReactElement {
  return <Page title="Run" />;
}
