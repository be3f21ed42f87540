import { BlockList, isIPv4 } from "node:net";

export type Subnet = [address: string, prefix: number];

// Link-local addresses, where most clouds serve instance credentials, then the metadata services that lie elsewhere.
const IPV4: Subnet[] = [
  ["169.254.0.0", 16],
  ["100.100.100.200", 32], // Alibaba
  ["168.63.129.16", 32], // Azure
  ["192.0.0.192", 32], // Oracle
];
const IPV6: Subnet[] = [
  ["fe80::", 10],
  ["fd00:ec2::", 64], // AWS
  ["fd20:ce::254", 128], // Google
  ["fd00:c1::a9fe:a9fe", 128], // Oracle
  ["fd00:a9fe:a9fe::1", 128], // Akamai
  ["fd00:42::42", 128], // Scaleway
];
/** Mapped, compatible, translated and NAT64 addresses, which end in an IPv4 address. */
const IPV4_CARRIERS = ["::ffff:", "::", "::ffff:0:", "64:ff9b::", "64:ff9b:1::"];
/** The names that clouds give those services, which a proxy may be able to resolve where this host cannot. */
const NAMES = /^(metadata(\.google\.internal|\.goog|\.tencentyun\.com)?|instance-data(\..+\.internal)?)\.?$/i;

export const isRefusedAddress = anySpellingOf([...IPV4, ...IPV6]);

/** Tells whether an address is in one of the subnets, or is an IPv6 address that leads to one that is. */
export function anySpellingOf(subnets: Subnet[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [address, prefix] of subnets) {
    list.addSubnet(address, prefix, isIPv4(address) ? "ipv4" : "ipv6");
    if (!isIPv4(address)) continue;
    const groups = Buffer.from(address.split(".").map(Number)).toString("hex").replace(/^..../, "$&:");
    for (const carrier of IPV4_CARRIERS) list.addSubnet(carrier + groups, 96 + prefix, "ipv6");
    list.addSubnet(`2002:${groups}::`, 16 + prefix, "ipv6"); // 6to4
  }
  return (address) => list.check(address.replace(/%.*/, ""), isIPv4(address) ? "ipv4" : "ipv6");
}

export function isMetadataName(host: string): boolean {
  return NAMES.test(host);
}
