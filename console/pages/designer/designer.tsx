import type { ReactElement } from "react";
import { Page } from "../../ui/page.tsx";

export default function Designer(): ReactElement {
  return <Page title="Designer" />;
}
