// Imported before all else, since an old Node fails in other modules with an error that names no cause.
import { NODE_RANGE } from "../service/version.ts";

const lines = [...NODE_RANGE.matchAll(/\^(\d+)\.(\d+)/g)].map(([, major, minor]) => [Number(major), Number(minor)]);
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
const [[oldestMajor = 0] = []] = lines;

if (!lines.some(([line, from = 0]) => major === line && minor >= from)) {
  const message = `Baton needs Node ${NODE_RANGE}, and this is ${process.versions.node}.`;
  if (major <= oldestMajor) throw new Error(message);
  // A later one has what Baton's own code uses, though some dependency does not promise to work on it.
  process.emitWarning(`${message} It may not work.`);
}
