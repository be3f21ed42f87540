import {
  Antenna,
  Bell,
  Boxes,
  Braces,
  CalendarClock,
  CircleCheckBig,
  CircleX,
  Cog,
  Copy,
  Database,
  FileInput,
  Globe,
  Group,
  Hand,
  type LucideIcon,
  Mail,
  Merge,
  Repeat,
  Sparkles,
  Split,
  SquareTerminal,
  Timer,
  Variable,
  Webhook,
  Workflow,
} from "lucide-react";

/** A flow's words, and Conductor's for the same things. */
const ICONS: [kinds: string[], icon: LucideIcon][] = [
  [["manual", "api"], Hand],
  [["schedule"], CalendarClock],
  [["webhook"], Webhook],
  [["file"], FileInput],
  [["workflow", "call", "SUB_WORKFLOW", "START_WORKFLOW"], Workflow],
  [["run"], SquareTerminal],
  [["delay", "WAIT"], Timer],
  [["http", "HTTP"], Globe],
  [["set", "SET_VARIABLE"], Variable],
  [["script", "INLINE", "LAMBDA", "JSON_JQ_TRANSFORM"], Braces],
  [["fail", "TERMINATE"], CircleX],
  [["approval", "HUMAN"], CircleCheckBig],
  [["signal"], Bell],
  [["EVENT"], Antenna],
  [["sql"], Database],
  [["mail"], Mail],
  [["copy"], Copy],
  [["split", "FORK_JOIN", "FORK_JOIN_DYNAMIC", "SWITCH", "DECISION"], Split],
  [["join", "JOIN", "EXCLUSIVE_JOIN"], Merge],
  [["each"], Boxes],
  [["DO_WHILE"], Repeat],
  [["group"], Group],
  [["finally"], Sparkles],
];

/** All else is a worker's. */
export function iconOf(kind: string): LucideIcon {
  return ICONS.find(([kinds]) => kinds.includes(kind))?.[1] ?? Cog;
}
