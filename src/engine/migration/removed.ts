import type { Hook, Kind } from "../kind.ts";

const refuse: Hook<never> = ({ head }, { task }) => {
  throw new Error(`Version ${head.flowVersion} has no task "${task}". Retry from another task`);
};

/** For the attempts of a task that the run's present version lacks. They can be read, and no token can come back to them. */
export const REMOVED: Kind = { prepare: refuse, enter: refuse };
