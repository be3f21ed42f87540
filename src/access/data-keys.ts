import { createHash, randomBytes } from "node:crypto";
import type { Catalog } from "../catalog/catalog.ts";
import { decrypt, encrypt, KEY_ID_BYTES, type Keyring } from "../store/keyring.ts";

const KIND = "data-key";
const DATA_KEY_BYTES = 32;

/** The key that wraps the data keys, from any long random text. */
export function wrappingKey(secretsKey: string | undefined): Buffer | undefined {
  return secretsKey === undefined ? undefined : createHash("sha256").update(secretsKey).digest();
}

/** By id, the data keys that `key` unwraps. */
function unwrap(catalog: Catalog, key: Buffer | undefined): [id: string, dataKey: Buffer][] {
  return catalog.names(KIND).flatMap((id) => {
    const dataKey = decrypt(key, id, Buffer.from(catalog.get(KIND, id)?.body ?? "", "base64"));
    return dataKey ? [[id, dataKey]] : [];
  });
}

/**
 * Fills the keyring. Those data keys that `oldKey` wraps are wrapped with `key` instead, and so nothing that they have
 * sealed needs to change. If neither opens one, it makes one.
 */
export async function openDataKeys(catalog: Catalog, keyring: Keyring, key: Buffer, oldKey?: Buffer): Promise<void> {
  // The other servers that have this key know these already, so one of these seals.
  const own = unwrap(catalog, key);
  for (const [id, dataKey] of own) keyring.keys.set(id, dataKey);
  if (own.length === 0 || unwrap(catalog, oldKey).length > 0) {
    await catalog.edit((editor) => {
      const taken = unwrap(catalog, oldKey);
      if (taken.length + unwrap(catalog, key).length === 0)
        taken.push([randomBytes(KEY_ID_BYTES).toString("hex"), randomBytes(DATA_KEY_BYTES)]);
      for (const [id, dataKey] of taken)
        editor.put({ kind: KIND, name: id, version: 0, body: encrypt(key, id, dataKey).toString("base64") });
    });
    await catalog.refresh();
  }
  for (const [id, dataKey] of unwrap(catalog, key)) keyring.keys.set(id, dataKey);
}
