import { existsSync, readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { refuseStoreFile } from "./open-files.ts";

/** Where Debian, Red Hat, SUSE, and Alpine or macOS keep the authorities that they trust. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** They are read for each connection, so a renewed certificate needs no restart. */
export function readTlsFile(file: string | undefined): string | undefined {
  return file === undefined ? undefined : read(file);
}

/** A flow's `sql` task may name any file here. */
function read(file: string): string {
  refuseStoreFile(file);
  return readFileSync(file, "utf8");
}

/** Takes a file, or `system`. */
export function readAuthorities(file: string | undefined): string[] | undefined {
  if (file !== "system") return file === undefined ? undefined : [read(file)];
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS = "" } = process.env;
  const bundle = readTlsFile(SSL_CERT_FILE || SYSTEM_BUNDLES.find((each) => existsSync(each)));
  const extra = existsSync(NODE_EXTRA_CA_CERTS) ? [readFileSync(NODE_EXTRA_CA_CERTS, "utf8")] : [];
  return [...(bundle === undefined ? rootCertificates : [bundle]), ...extra];
}
