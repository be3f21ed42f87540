import type { ReactElement } from "react";
import { Page } from "../ui/page.tsx";

export default function Secrets(): ReactElement {
  return <Page title="Secrets" />;
}
