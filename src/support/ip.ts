// IP address arithmetic. An address is a 128-bit integer, and an IPv4 address is its IPv4-mapped IPv6 form.
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

export type IpFamily = 'IPv4' | 'IPv6';

/** The addresses from `first` to `last`, inclusive. */
export interface IpRange {
  first: bigint;
  last: bigint;
}

export interface Cidr extends IpRange {
  text: string;
  family: IpFamily;
  prefixLength: number;
}

export const ADDRESS_BITS = { IPv4: 32, IPv6: 128 };
const IPV4_MAPPED_PREFIX = 0xffffn;

export function parseIp(text: string): bigint | undefined {
  const version = isIP(text);
  if (version === 0) return undefined;
  const { parts } = version === 4 ? ipaddr.IPv4.parse(text).toIPv4MappedAddress() : ipaddr.IPv6.parse(text);
  return parts.reduce((address, part) => (address << 16n) | BigInt(part), 0n);
}

export const getIpFamily = (address: bigint): IpFamily => (address >> 32n === IPV4_MAPPED_PREFIX ? 'IPv4' : 'IPv6');

export function formatIp(address: bigint): string {
  if (getIpFamily(address) === 'IPv4') {
    const value = Number(BigInt.asUintN(32, address));
    return `${value >>> 24}.${(value >>> 16) & 255}.${(value >>> 8) & 255}.${value & 255}`;
  }
  const bytes = Buffer.from(address.toString(16).padStart(32, '0'), 'hex');
  return ipaddr.fromByteArray([...bytes]).toString();
}

/** The number of addresses in a network with this prefix length. */
export const getNetworkSize = (family: IpFamily, prefixLength: number): bigint =>
  1n << BigInt(ADDRESS_BITS[family] - prefixLength);

export function parseCidr(text: string): Cidr | undefined {
  const [, host = '', length] = /^([^/%]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const address = parseIp(host);
  if (address === undefined) return undefined;
  const family = getIpFamily(address);
  const prefixLength = Number(length);
  if (prefixLength > ADDRESS_BITS[family]) return undefined;
  const size = getNetworkSize(family, prefixLength);
  const first = address - (address % size);
  return { text, family, prefixLength, first, last: first + size - 1n };
}

/** Parses a validated setting such as `10.244.0.0/16,fd00:10:244::/56`. The first CIDR has the primary family. */
export const parseCidrList = (text: string): [Cidr, ...Cidr[]] => text.split(',').map(parseCidr) as [Cidr, ...Cidr[]];

export const hasOverlap = (left: IpRange, right: IpRange): boolean =>
  left.first <= right.last && right.first <= left.last;

/** The address after the network address of the primary CIDR. In the service subnet, the `kubernetes` Service has it. */
export const getFirstHostIp = (cidrList: string): string => formatIp(parseCidrList(cidrList)[0].first + 1n);
