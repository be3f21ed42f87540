import type { ReactNode } from "react";

export function MaskedNote({ masked }: { masked: boolean | undefined }): ReactNode {
  return masked && <p className="muted">*** stands for a secret. Tasks get the true value.</p>;
}
