/** How far an attempt has been taken back, as the command line and the console say it. */
export const UNDO_WORDS = { going: "being undone", done: "undone", failed: "its undo failed", skipped: "undo skipped" };
