import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { Link } from "wouter";

type Turn = { href: string; label: string } | false;

/** The foot of a list. A span in `children` stands apart, to say what the page holds. */
export function Pager({ back, onward, children }: { back: Turn; onward: Turn; children?: ReactNode }): ReactElement {
  const toTop = (): void => scrollTo(0, 0);
  return (
    <nav className="pager row end" aria-label="Pages">
      {children}
      {back && (
        <Link className="button" href={back.href} onClick={toTop}>
          <ChevronLeft aria-hidden /> {back.label}
        </Link>
      )}
      {onward && (
        <Link className="button" href={onward.href} onClick={toTop}>
          {onward.label} <ChevronRight aria-hidden />
        </Link>
      )}
    </nav>
  );
}
