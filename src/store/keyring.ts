import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const [IV_BYTES, TAG_BYTES] = [12, 16];
export const KEY_ID_BYTES = 8;

/** `label` is authenticated too, so that one who can write to the database cannot swap two values. */
export function encrypt(key: Buffer, label: string, plain: Buffer): Buffer {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, key, iv).setAAD(Buffer.from(label));
  const text = Buffer.concat([cipher.update(plain), cipher.final()]);
  return Buffer.concat([iv, cipher.getAuthTag(), text]);
}

/** Gives nothing for what another key has encrypted. */
export function decrypt(key: Buffer | undefined, label: string, bytes: Buffer): Buffer | undefined {
  if (!key) return undefined;
  try {
    const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(label)).setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}

/** The data keys that this server could unwrap. What is sealed begins with its key's id. */
export class Keyring {
  /** By id, in hexadecimal. The first seals. */
  readonly keys = new Map<string, Buffer>();

  seal(label: string, plain: Buffer): Buffer {
    const [first] = this.keys;
    if (!first) throw new Error("This server has no --secrets-key, so it cannot store what holds a secret");
    return Buffer.concat([Buffer.from(first[0], "hex"), encrypt(first[1], label, plain)]);
  }

  open(label: string, sealed: Buffer): Buffer | undefined {
    return decrypt(this.keys.get(sealed.toString("hex", 0, KEY_ID_BYTES)), label, sealed.subarray(KEY_ID_BYTES));
  }
}
