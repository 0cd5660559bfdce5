// The address ranges that follow from a cluster's `networking` settings.
import { KubelingError } from './errors.ts';
import { type Cidr, hasOverlap, type IpFamily, parseCidrList } from './ip.ts';

export interface Networking {
  podSubnet: string;
  serviceSubnet: string;
  nodeCidrMaskSize: number;
  nodeCidrMaskSizeIPv6?: number;
}

export const DEFAULT_IPV6_MASK_SIZE = 64;

/** The prefix length of each node's pod CIDR. */
export const getNodeMaskSize = (networking: Networking, family: IpFamily): number =>
  family === 'IPv4' ? networking.nodeCidrMaskSize : (networking.nodeCidrMaskSizeIPv6 ?? DEFAULT_IPV6_MASK_SIZE);

/** In order of preference. The first of each family is reserved for benchmarks, and is not routed on the internet. */
const CANDIDATE_NETWORKS = {
  nodes: '198.18.0.0/16,100.64.0.0/16,172.31.0.0/16,10.255.0.0/16,2001:2::/64,2001:db8::/64',
  loadBalancers: '198.19.0.0/16,100.65.0.0/16,172.30.0.0/16,10.254.0.0/16,2001:2:0:1::/64,2001:db8:0:1::/64',
};

/** Returns a network that overlaps neither the pod subnet nor the service subnet. */
export function selectNetwork(
  purpose: keyof typeof CANDIDATE_NETWORKS,
  family: IpFamily,
  { podSubnet, serviceSubnet }: Networking,
): Cidr {
  const subnets = parseCidrList(`${podSubnet},${serviceSubnet}`);
  const network = parseCidrList(CANDIDATE_NETWORKS[purpose]).find(
    (candidate) => candidate.family === family && !subnets.some((subnet) => hasOverlap(candidate, subnet)),
  );
  if (network) return network;
  throw new KubelingError(
    `podSubnet (${podSubnet}) and serviceSubnet (${serviceSubnet}) leave no ${family} network for ${purpose}. Use smaller subnets.`,
  );
}
