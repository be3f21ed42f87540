import type { DOMAttributes } from "react";

/**
 * For a button that decides something, or what holds one. The second click of a double click, and a key that is held down,
 * would land on whatever the first has put there.
 */
export const SINGLE_PRESS: DOMAttributes<HTMLElement> = {
  onClickCapture(event) {
    if (event.detail < 2 || !(event.target as Element).closest("button, label")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  onKeyDownCapture(event) {
    if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
  },
};
