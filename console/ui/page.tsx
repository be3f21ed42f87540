import { type ReactElement, type ReactNode, useEffect } from "react";
import { Link } from "wouter";
import { LongText } from "./long-text.tsx";

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Baton`;
  }, [title]);
}

interface PageProps {
  title: string;
  /** The page that this one is below. */
  up?: [href: string, label: string];
  /** Stands beside the title, as a status does. */
  beside?: ReactNode;
  /** A line under the title. */
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, up, beside, about, actions, children }: PageProps): ReactElement {
  useTitle(title);
  return (
    <div className="page">
      <div className="page-head">
        <div className="page-title">
          <div className="row">
            {up && (
              <span className="up">
                <Link href={up[0]}>{up[1]}</Link> /
              </span>
            )}
            <h1>{title}</h1>
            {beside}
          </div>
          {about && <div className="muted">{typeof about === "string" ? <LongText text={about} /> : about}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

/** `isFlush` is for a table or a graph, which reaches the card's edges. */
export function Card({
  title,
  actions,
  isFlush,
  children,
}: {
  title?: ReactNode;
  actions?: ReactNode;
  isFlush?: boolean;
  children: ReactNode;
}): ReactElement {
  return (
    <section className={isFlush ? "card flush" : "card"}>
      {(title || actions) && (
        <div className="card-head">
          {title && <h2>{title}</h2>}
          {actions && <div className="row">{actions}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

/** Each tab is a link, so that each view has a URL. */
export function Tabs({
  label,
  tabs,
}: {
  label: string;
  tabs: { href: string; label: ReactNode; isCurrent: boolean }[];
}): ReactElement {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ href, label, isCurrent }) => (
        <Link key={href} href={href} replace aria-current={isCurrent ? "page" : undefined}>
          {label}
        </Link>
      ))}
    </nav>
  );
}
