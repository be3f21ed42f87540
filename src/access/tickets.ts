import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { hashOf, newKey } from "./credentials.ts";

/** Secrets that work once and not for long. Each stands for some terms, and only its hash is stored. */
export class Tickets<Terms> {
  private readonly kind: string;

  constructor(
    private readonly catalog: Catalog,
    purpose: string,
  ) {
    this.kind = `${purpose}-ticket`;
  }

  issue(editor: CatalogEditor, terms: Terms, expiresAt: number): string {
    const { kind } = this;
    for (const name of this.catalog.names(kind)) if (!this.read(name, editor.nowMs)) editor.unset(kind, name);
    const ticket = newKey();
    editor.set(kind, hashOf(ticket), { terms, expiresAt });
    return ticket;
  }

  /** Undefined for one that is unknown, used or too old. */
  peek(ticket: string, nowMs: number): Terms | undefined {
    return this.read(hashOf(ticket), nowMs);
  }

  /** As `peek`, and uses it up if the edit commits. */
  redeem(editor: CatalogEditor, ticket: string): Terms | undefined {
    editor.unset(this.kind, hashOf(ticket));
    return this.peek(ticket, editor.nowMs);
  }

  withdraw(editor: CatalogEditor, isVoid: (terms: Terms) => boolean): void {
    for (const name of this.catalog.names(this.kind)) {
      const terms = this.read(name, editor.nowMs);
      if (!terms || isVoid(terms)) editor.unset(this.kind, name);
    }
  }

  private read(hash: string, nowMs: number): Terms | undefined {
    const ticket = this.catalog.read<{ terms: Terms; expiresAt: number }>(this.kind, hash);
    return ticket && ticket.expiresAt > nowMs ? ticket.terms : undefined;
  }
}
