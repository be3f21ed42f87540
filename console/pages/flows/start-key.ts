import { useState } from "react";

/** A form's own key, so that sending it again after an answer was lost starts no second run. */
export function useStartKey(): string {
  // `randomUUID` would need HTTPS.
  return useState(() => `console ${crypto.getRandomValues(new Uint32Array(4)).join("-")}`)[0];
}
