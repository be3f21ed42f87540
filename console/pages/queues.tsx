import type { ReactElement } from "react";
import { Page } from "../ui/page.tsx";

export default function Queues(): ReactElement {
  return <Page title="Queues" />;
}
