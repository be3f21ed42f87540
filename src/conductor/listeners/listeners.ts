import type { Publication } from "../../engine/events.ts";
import type { Publisher } from "../../engine/graph.ts";
import type { Delivery } from "../../runtime/definitions.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { Needs } from "../../service/needs.ts";
import { Publishers } from "../../tasks/brokers/publishers.ts";
import type { Notice } from "../events/actions.ts";
import type { WorkflowGraph } from "../graph/workflow-graph.ts";
import { Rows } from "../rows/rows.ts";
import { LISTENER_KINDS, sinkKind } from "./kinds.ts";
import type { Listener, ListenerKind, Notification } from "./listener.ts";
import { publicationsOf, type Subscriber } from "./publications.ts";

/** The status listeners of one namespace, as its secrets set them up. */
export class Listeners {
  private readonly publishers = new Publishers();
  private known: { revision: number; all: (Subscriber & Listener)[] } | undefined;

  constructor(
    private readonly needs: Needs,
    private readonly toHandlers: (notice: Notice) => Promise<void>,
  ) {}

  publisherOf(graph: WorkflowGraph): Publisher | undefined {
    const to = this.of(graph.def.workflowStatusListenerSink);
    return to.length > 0 ? (step) => publicationsOf(step, new Rows(graph, step.run), graph.def, to) : undefined;
  }

  /** Those of a workflow that has this `workflowStatusListenerSink`, or none. */
  private of(sink: string | undefined): (Subscriber & Listener)[] {
    const { catalog, clock } = this.needs;
    // Only a test has a virtual clock, and it must tell nobody.
    if (clock.at) return [];
    if (this.known?.revision !== catalog.revision)
      this.known = { revision: catalog.revision, all: LISTENER_KINDS.flatMap((kind) => this.setUp(kind) ?? []) };
    const kind = sink ? sinkKind(sink) : undefined;
    return kind ? this.known.all.concat(this.setUp(kind) ?? []) : this.known.all;
  }

  /** Drops what nobody subscribes to any more. */
  async send({ receiver, payload }: Publication, delivery: Delivery): Promise<void> {
    const [notification, { limits, secrets }] = [payload as Notification, this.needs];
    const listener = this.of(notification.sink).find(({ name }) => name === receiver);
    if (!listener?.wants(notification)) return;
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
      const secret = kind.needsNoSecret ? "" : this.needs.secrets.get(kind.name);
      return secret === undefined ? undefined : { ...kind, ...kind.read(secret) };
    } catch (error) {
      // Until its secret is put right, all that it might want is kept.
      return { ...kind, wants: () => true, send: () => Promise.reject(error) };
    }
  }
}
