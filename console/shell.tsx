import {
  Activity,
  CircleCheckBig,
  KeyRound,
  LayoutDashboard,
  ListOrdered,
  LockKeyhole,
  LogOut,
  type LucideIcon,
  PenTool,
  ScrollText,
  Server,
  SlidersHorizontal,
  Unplug,
  Workflow,
} from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { may, type Power } from "../src/access/principal.ts";
import { call } from "./api/client.ts";
import { useReachable } from "./api/connection.ts";
import { SESSION, useAction } from "./api/queries.ts";
import type { Caller } from "./api/session.ts";
import { HoldBanner } from "./hold-banner.tsx";
import logo from "./logo.svg";
import { Switcher } from "./switcher.tsx";
import { Refusals } from "./ui/refusals.tsx";

const LINKS: [path: string, label: string, icon: LucideIcon, needs: Power][] = [
  ["/", "Overview", LayoutDashboard, "read"],
  ["/runs", "Runs", Activity, "read"],
  ["/flows", "Flows", Workflow, "read"],
  ["/designer", "Designer", PenTool, "define"],
  ["/approvals", "Approvals", CircleCheckBig, "read"],
  ["/queues", "Queues", ListOrdered, "read"],
  ["/agents", "Agents", Server, "read"],
  ["/keys", "Keys", KeyRound, "administer"],
  ["/secrets", "Secrets", LockKeyhole, "define"],
  ["/settings", "Settings", SlidersHorizontal, "read"],
  ["/audit", "Audit", ScrollText, "administer"],
];

export function Shell({ caller, children }: { caller: Caller; children: ReactNode }): ReactElement {
  const [location] = useLocation();
  const isReachable = useReachable();
  // Loading the page anew drops all that was read.
  const signOut = useAction(() => call("DELETE", SESSION).then(() => window.location.assign("/")));
  const section = `/${location.split("/")[1]}`;
  return (
    <div className="shell">
      <a className="skip button" href="#main">
        Skip to the page
      </a>
      <header className="side">
        <Link className="brand" href="/">
          <img src={logo} alt="" width={24} height={24} />
          Baton
        </Link>
        <Switcher section={section} />
        <nav aria-label="Sections">
          {LINKS.filter(([, , , needs]) => may(caller, needs)).map(([path, label, Icon]) => (
            <Link key={path} href={path} aria-current={path === section ? "page" : undefined}>
              <Icon aria-hidden />
              {label}
            </Link>
          ))}
        </nav>
        <div className="caller">
          <span className="clip" title={caller.roles.join(", ")}>
            {caller.name}
          </span>
          <button
            type="button"
            className="quiet"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => signOut.mutate()}
          >
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main id="main" tabIndex={-1}>
        <div role="status" className="offline">
          {!isReachable && (
            <p>
              <Unplug aria-hidden /> The server cannot be reached, so this page may be out of date. Trying again…
            </p>
          )}
          <HoldBanner />
        </div>
        {children}
        <Refusals />
      </main>
    </div>
  );
}
