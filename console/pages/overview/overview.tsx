import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Overview(): ReactElement {
  return <Page title="Overview" />;
}
