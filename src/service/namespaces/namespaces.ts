import * as z from "zod";
import type { Catalog } from "../../catalog/catalog.ts";
import {
  hasNamespace,
  NAMESPACE,
  type NamespaceRecord,
  namespaceNames,
  noNamespace,
} from "../../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME, NAMESPACE_RULE } from "../../engine/namespace.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { withdrawAgents } from "../agents/enrolment.ts";
import { operation } from "../operation.ts";
import { NOTHING, TIME, timeOrNull } from "../shapes.ts";
import { closeNamespace, deletedAt, forgetDeleted } from "./deleting.ts";
import { emptyNamespace } from "./empty.ts";

const FOR_SERVER_ADMINS = { needs: "administer", isServerWide: true } as const;
const ALLOW_SERVER = z.boolean().describe("Whether its flows may use the server's own host");
const NAMED = z.strictObject({ name: z.string() });
const SHOWN = z.object({ name: z.string(), allowServer: ALLOW_SERVER, createdAt: TIME.nullable() });

export type NamespaceJson = z.output<typeof SHOWN>;

function namespaceJson({ name, allowsServer = false, createdAt }: NamespaceRecord): NamespaceJson {
  return { name, allowServer: allowsServer, createdAt: timeOrNull(createdAt) };
}

/** One that can be changed. */
function findNamespace(root: Catalog, name: string): NamespaceRecord {
  if (name === DEFAULT_NAMESPACE)
    throw new Refusal("invalid", "The namespace default is always there, and may always use the server's host.");
  const record = root.read<NamespaceRecord>(NAMESPACE, name);
  if (!record) throw noNamespace(name);
  return record;
}

export const listNamespaces = operation(
  {
    needs: "nothing",
    summary: "Lists the namespaces that the caller may use",
    request: NOTHING,
    answer: z.array(SHOWN),
  },
  async (needs, { namespace, namespaces = [namespace] }) => {
    const root = needs.in().catalog;
    await root.refresh();
    return namespaceNames(root)
      .filter((name) => namespaces === "all" || namespaces.includes(name))
      .map((name) => namespaceJson(root.read(NAMESPACE, name) ?? { name, allowsServer: true }));
  },
);

export const createNamespace = operation(
  {
    ...FOR_SERVER_ADMINS,
    summary: "Makes a namespace",
    request: z.strictObject({
      name: z.string().regex(NAMESPACE_NAME, `Expected ${NAMESPACE_RULE}`),
      allowServer: ALLOW_SERVER.default(false),
    }),
    answer: SHOWN,
  },
  async (needs, { name: by }, { name, allowServer }) => {
    const root = needs.in().catalog;
    await root.refresh();
    const earlier = deletedAt(root, name);
    if (earlier !== undefined) await emptyNamespace(needs.in(name));
    return root.edit((editor) => {
      if (hasNamespace(root, name)) throw new Refusal("conflict", `There is already a namespace "${name}".`);
      if ((deletedAt(root, name) ?? earlier) !== earlier)
        throw new Refusal("conflict", `A namespace "${name}" is being deleted. Try again.`);
      forgetDeleted(editor, name);
      const record: NamespaceRecord = { name, allowsServer: allowServer, createdAt: editor.nowMs };
      editor.set(NAMESPACE, name, record);
      editor.audit({ by, action: "namespace.create", target: name, detail: allowServer ? "allow-server" : undefined });
      return namespaceJson(record);
    });
  },
);

export const changeNamespace = operation(
  {
    ...FOR_SERVER_ADMINS,
    summary: "Lets a namespace use the server's host, or takes that back",
    request: NAMED.extend({ allowServer: ALLOW_SERVER }),
    answer: SHOWN,
  },
  (needs, { name: by }, { name, allowServer }) => {
    const root = needs.in().catalog;
    return root.edit((editor) => {
      const record = { ...findNamespace(root, name), allowsServer: allowServer };
      editor.set(NAMESPACE, name, record);
      editor.audit({ by, action: allowServer ? "namespace.allowServer" : "namespace.denyServer", target: name });
      return namespaceJson(record);
    });
  },
);

export const deleteNamespace = operation(
  {
    ...FOR_SERVER_ADMINS,
    summary: "Deletes a namespace and all that is in it, unless runs are going there",
    request: NAMED,
    answer: NAMED,
  },
  async (needs, { name: by }, { name }) => {
    const root = needs.in().catalog;
    await root.refresh();
    findNamespace(root, name);
    const own = needs.in(name);
    if (await own.store.hasRunsGoing())
      throw new Refusal(
        "conflict",
        `Runs are going in "${name}". Cancel them or let them end. "baton runs --namespace ${name}" lists them.`,
      );
    const agents = await root.edit((editor) => {
      findNamespace(root, name);
      closeNamespace(own, editor);
      editor.audit({ by, action: "namespace.delete", target: name });
      return withdrawAgents(own, editor, by);
    });
    for (const { id } of agents) await needs.server.store.agents.forget(id);
    await emptyNamespace(own);
    return { name };
  },
);
