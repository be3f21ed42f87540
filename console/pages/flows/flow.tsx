import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Flow(): ReactElement {
  return <Page title="Flow" />;
}
