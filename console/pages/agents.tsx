import type { ReactElement } from "react";
import { Page } from "../ui/page.tsx";

export default function Agents(): ReactElement {
  return <Page title="Agents" />;
}
