import * as z from 'zod';
import { hasOverlap, parseCidr, parseCidrList } from '../../support/ip.ts';
import { DEFAULT_IPV6_MASK_SIZE, getNodeMaskSize, type Networking } from '../../support/networks.ts';
import type { ValidationIssue } from '../validation.ts';

function isCidrList(text: string): boolean {
  const families = text.split(',').map((cidr) => parseCidr(cidr)?.family);
  return !families.includes(undefined) && new Set(families).size === families.length;
}

const subnetSchema = z
  .string()
  .overwrite((text) => text.replace(/\s*,\s*/g, ','))
  .refine(isCidrList, 'must be a CIDR such as 10.96.0.0/16, or an IPv4 and an IPv6 CIDR separated by a comma');

export const networkingSchema = z
  .strictObject({
    podSubnet: subnetSchema
      .default('10.128.0.0/9')
      .describe("The CIDR that nodes' pod CIDRs are allocated from. For dual-stack, two separated by a comma."),
    serviceSubnet: subnetSchema
      .default('10.96.0.0/16')
      .describe('The CIDR of cluster IPs. For dual-stack, two separated by a comma.'),
    nodeCidrMaskSize: z.int().min(8).max(30).default(24).describe("The prefix length of each node's IPv4 pod CIDR."),
    nodeCidrMaskSizeIPv6: z
      .int()
      .min(8)
      .max(126)
      .optional()
      .describe(`The prefix length of each node's IPv6 pod CIDR. Default: ${DEFAULT_IPV6_MASK_SIZE}.`),
  })
  .prefault({})
  .describe('Address ranges.');

/** Validates the relations between the fields. */
export function validateNetworking(networking: Networking): ValidationIssue[] {
  const podCidrs = parseCidrList(networking.podSubnet);
  const serviceCidrs = parseCidrList(networking.serviceSubnet);
  const issues: ValidationIssue[] = [];
  const addIssue = (field: keyof Networking, problem: string) => issues.push({ path: ['networking', field], problem });
  for (const podCidr of podCidrs) {
    const overlapping = serviceCidrs.find((serviceCidr) => hasOverlap(podCidr, serviceCidr));
    if (overlapping)
      addIssue('podSubnet', `(${podCidr.text}) overlaps serviceSubnet (${overlapping.text}). Change one of them`);
    const maskSize = getNodeMaskSize(networking, podCidr.family);
    if (maskSize < podCidr.prefixLength) {
      addIssue(
        podCidr.family === 'IPv4' ? 'nodeCidrMaskSize' : 'nodeCidrMaskSizeIPv6',
        `(${maskSize}) must be at least ${podCidr.prefixLength}, for a node's pod CIDR to fit in podSubnet`,
      );
    }
  }
  for (const { family, text } of serviceCidrs) {
    if (podCidrs.some((podCidr) => podCidr.family === family)) continue;
    addIssue(
      'podSubnet',
      `has no ${family} CIDR, so Services in serviceSubnet (${text}) would have no endpoints. Use the same IP families in both`,
    );
  }
  return issues;
}
