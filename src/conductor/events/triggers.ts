// Each event of a broker that has active handlers is a trigger, which gives it a lease, a record and a place in `baton triggers`.
import type { CatalogEditor } from "../../catalog/catalog.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { Needs } from "../../service/needs.ts";
import type { StoredKind } from "../../triggers/kind.ts";
import { message } from "../../triggers/message/kind.ts";
import type { Declaration, Trigger } from "../../triggers/trigger.ts";
import { secretFor } from "../brokers/places.ts";
import type { Registry } from "../registry.ts";
import { CONDUCTOR } from "../rows/extra.ts";
import type { SavedHandler } from "./handler.ts";
import type { EventSettings } from "./received.ts";

export const EVENT_KIND = "conductor event";
/** What `baton triggers` shows as their flow. No flow's name has a slash. */
export const EVENTS_OWNER = "conductor/events";

export const eventKind: StoredKind<EventSettings> = {
  describe: ({ handlers }) => `messages for ${handlers.map(({ name }) => name).join(", ")}`,
  requires: ({ event }) => ({ secret: secretFor(event) }),
  identity: ({ event }) => event,
  replace: (stored, settings) => ({ ...settings, sinceMs: stored.sinceMs ?? settings.sinceMs }),
  keepsFailures: true,
  reread: message.reread,
  source: {
    isExclusive: true,
    async watch(settings, bookmark, fire, signal, server) {
      // An imported handler waits for its secret, and that is no fault. Setting it starts this again.
      if (!server.secret(secretFor(settings.event) ?? "")) return;
      await (await import("./source.ts")).readEvents(settings, bookmark, fire, signal, server);
    },
  },
};

function isForBroker({ active, event }: SavedHandler): boolean {
  return active && secretFor(event) !== undefined;
}

/** Keeps a namespace's triggers in step with its handlers. */
export class EventTriggers {
  /** The catalog shows a transaction's changes only once it has committed. */
  private readonly changes = new WeakMap<CatalogEditor, Map<string, SavedHandler | undefined>>();

  constructor(
    private readonly needs: Pick<Needs, "catalog" | "scheduler" | "store">,
    private readonly handlers: Registry<SavedHandler>,
  ) {
    handlers.onChange = (editor, name, handler) => {
      if ([handler, handlers.get(name)].some((each) => each && isForBroker(each)) || this.changes.has(editor))
        this.changesIn(editor).set(name, handler);
    };
  }

  /** Release 0.1.0 stored handlers with no trigger. */
  async declareMissing(): Promise<void> {
    const events = new Set(this.handlers.all().flatMap((handler) => (isForBroker(handler) ? handler.event : [])));
    if (events.size === 0) return;
    const rows = await this.needs.store.triggers.list<Trigger>({ kind: EVENT_KIND });
    if (rows.length < events.size) await this.needs.catalog.edit((editor) => void this.changesIn(editor));
  }

  private changesIn(editor: CatalogEditor): Map<string, SavedHandler | undefined> {
    const known = this.changes.get(editor);
    if (known) return known;
    const changed = new Map<string, SavedHandler | undefined>();
    this.changes.set(editor, changed);
    editor.also((transaction) => {
      const all = [...this.handlers.all().filter(({ name }) => !changed.has(name)), ...changed.values()];
      const active = all.flatMap((handler) => (handler && isForBroker(handler) ? handler : []));
      // An event whose handlers are off for a while keeps its record, and what can be fired again.
      const owner = { dialect: CONDUCTOR, owner: EVENTS_OWNER, keepsAbsent: true };
      return this.needs.scheduler.declare(transaction, owner, () => declarationsOf(active, editor.nowMs));
    });
    return changed;
  }
}

function declarationsOf(active: SavedHandler[], sinceMs: number): Declaration[] {
  const byName = active.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return Array.from(
    groupBy(byName, ({ event }) => event),
    ([event, list]) => {
      const handlers = list.map(({ name, actions }) => ({ name, actions: actions.length }));
      const onlyStarts = list.every(({ actions }) => actions.every(({ action }) => action === "start_workflow"));
      return { name: event, kind: EVENT_KIND, extra: { event, sinceMs, handlers, onlyStarts } satisfies EventSettings };
    },
  );
}
