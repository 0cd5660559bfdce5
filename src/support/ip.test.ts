import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatIp, getFirstHostIp, hasOverlap, parseCidr, parseIp } from './ip.ts';
import { selectNetwork } from './networks.ts';

test('formatIp and parseIp are inverses', async () => {
  await fc.assert(
    fc.property(fc.ipV4(), fc.bigInt(0n, 2n ** 128n - 1n), (text, address) => {
      expect(formatIp(parseIp(text))).toBe(text);
      expect(parseIp(formatIp(address))).toBe(address);
    }),
    { seed: 1 },
  );
});

test.each(['10.0.0.0', '10.0.0.0/33', '10.0.0/8', '010.0.0.0/8', 'fd00::/129', 'fe80::%eth0/64', ''])(
  'parseCidr rejects %j',
  (text) => expect(parseCidr(text)).toBeUndefined(),
);

test('getFirstHostIp uses the network address of the primary CIDR', () => {
  expect(getFirstHostIp('10.96.3.7/16,fd00::/112')).toBe('10.96.0.1');
  expect(getFirstHostIp('fd00:10:96::/112,10.96.0.0/16')).toBe('fd00:10:96::1');
});

test('hasOverlap compares CIDRs of either family', () => {
  expect(hasOverlap(parseCidr('10.0.0.0/8'), parseCidr('10.96.0.0/16'))).toBe(true);
  expect(hasOverlap(parseCidr('10.0.0.0/8'), parseCidr('fd00::/8'))).toBe(false);
});

test("selectNetwork avoids the cluster's subnets", () => {
  const selectFor = (podSubnet: string, serviceSubnet: string) =>
    selectNetwork('nodes', 'IPv4', { podSubnet, serviceSubnet, nodeCidrMaskSize: 24 }).text;
  expect(selectFor('10.128.0.0/9', '10.96.0.0/16')).toBe('198.18.0.0/16');
  expect(selectFor('198.18.0.0/15', '100.64.3.0/24')).toBe('172.31.0.0/16');
});
