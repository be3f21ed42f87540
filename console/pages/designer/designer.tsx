import { useQuery } from "@tanstack/react-query";
import { type ReactElement, useEffect, useId, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { BASE } from "../../api/namespace.ts";
import { SESSION, useGet } from "../../api/queries.ts";
import { type Caller, useMay } from "../../api/session.ts";
import { useAddressName, useAddressQuery } from "../../ui/address.ts";
import { Empty, Problem, Waiting } from "../../ui/feedback.tsx";
import { Card, Page } from "../../ui/page.tsx";
import { designerHref } from "../flows/links.ts";
import { type Draft, draftKey, keepDraft, otherDrafts, readDraft } from "./drafts.ts";
import { CONDUCTOR, FLOWS, type Format, type Stored } from "./formats.ts";
import { cleanText, type Opened } from "./use-saving.ts";
import { Workbench } from "./workbench.tsx";
import "./designer.css";

interface Place {
  format: Format;
  name: string | undefined;
  version: number | undefined;
}

export default function Designer(): ReactElement {
  const [, navigate] = useLocation();
  const query = useAddressQuery();
  const place: Place = {
    format: query.get("dialect") === CONDUCTOR.dialect ? CONDUCTOR : FLOWS,
    name: useAddressName(),
    version: Number(query.get("version")) || undefined,
  };
  const { dialect } = place.format;
  const href = designerHref({ name: place.name, dialect }, place.version);

  // Saving may move the page to another address, which must not cost the editor its history.
  const savedAt = useRef<string>(undefined);
  const [visit, setVisit] = useState({ href, count: 0 });
  if (visit.href !== href) setVisit({ href, count: visit.count + Number(savedAt.current !== href) });
  useEffect(() => {
    if (savedAt.current === href) savedAt.current = undefined;
  }, [href]);
  const address = location.href;
  function follow({ name, version }: Stored): void {
    const next = designerHref({ name, dialect }, place.version && version);
    // The author may have left while the save was under way.
    if (next === href || location.href !== address) return;
    savedAt.current = next;
    navigate(next, { replace: true });
  }

  const caller = useGet<Caller>(SESSION, false).data?.name ?? "";
  if (!useMay()("define")) {
    return (
      <Page title="Designer">
        <Card>
          <Empty title="Your role cannot change definitions">Sign in with the key of an author or an admin.</Empty>
        </Card>
      </Page>
    );
  }
  return <Opening key={visit.count} place={place} keptAt={draftKey(caller, BASE + href)} onStored={follow} />;
}

function Opening({
  place,
  keptAt,
  onStored,
}: {
  place: Place;
  keptAt: string;
  onStored(stored: Stored): void;
}): ReactElement {
  const [{ format, name, version }] = useState(place);
  // It is read once, and never from another page's cache: all that follows is measured against it.
  const { data: opened, error } = useQuery({
    queryKey: ["opened", useId()],
    queryFn: async (): Promise<Opened> => {
      const stored = name === undefined ? null : await format.read(name, version);
      const draft = readDraft(keptAt);
      const isLive = ({ text, submitted, seen }: Draft): boolean =>
        text !== cleanText(format, stored) && !(submitted?.text === text && stored?.text === seen[0]);
      const own = draft && isLive(draft) ? draft : undefined;
      if (draft && !own) keepDraft(keptAt, undefined);
      const others = otherDrafts(keptAt).filter((other) => isLive(other) && other.text !== own?.text);
      return { format, name, stored, draft: own, others };
    },
    staleTime: ({ state }) => (state.data ? "static" : 0),
    gcTime: 0,
  });
  if (opened && (name === undefined || opened.stored || opened.draft || opened.others.length > 0))
    return <Workbench opened={opened} keptAt={keptAt} onStored={onStored} />;
  return (
    <Page title={name ?? "Designer"}>
      {opened ? (
        <Card>
          <Empty title={`There is no such ${format.noun}`}>
            <Link href={designerHref(format)}>Design a new one</Link>
          </Empty>
        </Card>
      ) : error ? (
        <Problem error={error} />
      ) : (
        <Waiting />
      )}
    </Page>
  );
}
