import type { ReactElement } from "react";
import { Page } from "../ui/page.tsx";

export default function Audit(): ReactElement {
  return <Page title="Audit" />;
}
