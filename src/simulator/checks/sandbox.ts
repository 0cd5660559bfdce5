// The checks of a pod's sandbox: pkg/kubelet/util/util.go, and the cgroup that the container runtime creates.
import { parseQuantity } from '../../support/units.ts';
import type { Container, Pod } from '../objects.ts';
import type { Failure } from './admission.ts';

const MAX_HOSTNAME_LENGTH = 64;
const CLUSTER_DOMAIN = 'cluster.local';
/** No process starts below this. The exact minimum depends on the runtime, and is higher. */
export const MIN_MEMORY_BYTES = 256 * 1024;

export const createSandboxFailure = (detail: string): Failure => ({
  reason: 'FailedCreatePodSandBox',
  message: `Failed to create pod sandbox: ${detail}`,
});

/** In bytes. Infinite without a limit. */
export const getMemoryLimit = ({ resources }: Pick<Container, 'resources'>): number =>
  parseQuantity(resources?.limits?.memory ?? '0') || Number.POSITIVE_INFINITY;

export function checkSandbox({ metadata, spec }: Pod): Failure | undefined {
  if (spec.setHostnameAsFQDN && spec.subdomain) {
    const fqdn = `${spec.hostname ?? metadata.name}.${spec.subdomain}.${metadata.namespace}.svc.${CLUSTER_DOMAIN}`;
    if (fqdn.length > MAX_HOSTNAME_LENGTH) {
      return createSandboxFailure(
        `failed to construct FQDN from pod hostname and cluster domain, FQDN ${fqdn} is too long (${MAX_HOSTNAME_LENGTH} characters is the max, ${fqdn.length} characters requested)`,
      );
    }
  }
  const containerSum = spec.containers.reduce((sum, container) => sum + getMemoryLimit(container), 0);
  const limit = Math.min(
    getMemoryLimit(spec),
    Math.max(containerSum, ...(spec.initContainers ?? []).map(getMemoryLimit)),
  );
  if (limit >= MIN_MEMORY_BYTES) return undefined;
  return createSandboxFailure(
    `the pod's memory limit of ${limit} bytes is too low to start a process. The suffix "m" means millibytes; mebibytes are "Mi".`,
  );
}
