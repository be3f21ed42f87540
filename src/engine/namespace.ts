/** All that was stored before there were namespaces is in this one, and so is all that names none. */
export const DEFAULT_NAMESPACE = "default";
