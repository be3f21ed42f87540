import type { ReactElement } from "react";
import { Page } from "../ui/page.tsx";

export default function Keys(): ReactElement {
  return <Page title="Keys" />;
}
