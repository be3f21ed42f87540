import type { Publication } from "../../engine/events.ts";
import type { Publisher } from "../../engine/graph.ts";
import type { Delivery } from "../../runtime/definitions.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Needs } from "../../service/needs.ts";
import { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Notice } from "../events/actions.ts";
import type { WorkflowGraph } from "../graph/workflow-graph.ts";
import { Rows } from "../rows/rows.ts";
import { LISTENER_KINDS } from "./kinds.ts";
import type { Listener, ListenerKind, Notification } from "./listener.ts";
import { publicationsOf, type Subscriber } from "./publications.ts";

/** Long enough to replace a secret by deleting it first, or to restart a server that lacks its variable. */
const TURNED_OFF_MS = 3_600_000;

/** The status listeners of one namespace, as its secrets set them up. */
export class Listeners {
  private readonly publishers = new Publishers();
  /** By listener, when a notification first found it without its secret. */
  private readonly offSince = new Map<string, number>();
  private known: { revision: number; all: (Subscriber & Listener)[] } | undefined;

  constructor(
    private readonly needs: Needs,
    private readonly toHandlers: (notice: Notice) => Promise<void>,
  ) {}

  publisherOf(graph: WorkflowGraph): Publisher | undefined {
    const to = this.all();
    return to.length > 0 ? (step) => publicationsOf(step, new Rows(graph, step.run), graph.def, to) : undefined;
  }

  private all(): (Subscriber & Listener)[] {
    const { catalog, clock } = this.needs;
    // Only a test has a virtual clock, and it must tell nobody.
    if (clock.at) return [];
    if (this.known?.revision !== catalog.revision)
      this.known = { revision: catalog.revision, all: LISTENER_KINDS.flatMap((kind) => this.setUp(kind) ?? []) };
    return this.known.all;
  }

  /** Drops what nobody subscribes to any more. */
  async send({ receiver, payload }: Publication, delivery: Delivery): Promise<void> {
    const [notification, { limits, secrets, clock }] = [payload as Notification, this.needs];
    const listener = this.all().find(({ name }) => name === receiver);
    if (!listener) {
      const since = this.offSince.get(receiver) ?? clock.now();
      this.offSince.set(receiver, since);
      if (clock.now() - since >= TURNED_OFF_MS) return;
      throw new Error("Its secret is not set. If it stays so for an hour, all that waits is discarded");
    }
    this.offSince.delete(receiver);
    if (!listener.wants(notification)) return;
    await listener.send(notification, {
      ...delivery,
      id: digestOf(delivery.id),
      limits,
      publishers: this.publishers,
      secret: (name) => secrets.get(name),
      toHandlers: this.toHandlers,
    });
  }

  close(): Promise<void> {
    return this.publishers.close();
  }

  private setUp(kind: ListenerKind): (Subscriber & Listener) | undefined {
    try {
      const secret = this.needs.secrets.get(kind.name);
      return secret === undefined ? undefined : { ...kind, ...kind.read(secret) };
    } catch (error) {
      // Until its secret is put right, all that it might want is kept.
      return { ...kind, wants: () => true, send: () => Promise.reject(error) };
    }
  }
}
