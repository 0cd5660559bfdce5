// Flags that Kubernetes' own components share.
import { APISERVER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';
import { type Flags, formatPairList, getUserFlag } from './flags.ts';
import type { createApiIdentity } from './identity.ts';

export const FRONT_PROXY_CLIENT = 'front-proxy-client';

/** The user's gates override `defaults`. */
export const getFeatureGateFlags = (context: BuildContext, defaults: Record<string, boolean> = {}): Flags => ({
  'feature-gates': formatPairList({ ...defaults, ...context.settings.featureGates, ...context.overrides.featureGates }),
  'emulated-version': getEmulationFlag(context),
});

/**
 * Returns the flags for serving health and metrics with authentication and authorization delegated to the apiserver.
 */
export function getServingFlags(
  { placement, overrides }: BuildContext,
  identity: ReturnType<typeof createApiIdentity>,
): Flags {
  const { host, port } = placement.listen('https');
  return {
    'bind-address': host,
    'secure-port': port,
    'tls-cert-file': identity.cert,
    'tls-private-key-file': identity.key,
    'client-ca-file': identity.ca,
    'authentication-kubeconfig': identity.kubeconfig,
    'authorization-kubeconfig': identity.kubeconfig,
    // The client CA is passed as a file, so there is no need to wait for the apiserver to publish it.
    'authentication-skip-lookup': true,
    'authorization-always-allow-paths': overrides.anonymousMetrics ? '/healthz,/livez,/readyz,/metrics' : undefined,
  };
}

export const isReplicated = ({ overrides }: BuildContext): boolean => (overrides.replicas ?? 1) > 1;

/** A leader's Lease is deleted when its holder stops, so that the next run need not wait for it to expire. */
export const getLeasePath = (name: string, namespace = 'kube-system'): string =>
  `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(namespace)}/leases/${encodeURIComponent(name)}`;

/** The scheduler and controller-manager follow the apiserver, or they would wait for APIs that it does not serve. */
const getEmulationFlag = ({ settings, overrides }: BuildContext) =>
  getUserFlag(overrides, 'emulated-version') ?? getUserFlag(settings.components[APISERVER] ?? {}, 'emulated-version');

/** Returns the version whose feature gates the component has: its `--emulated-version`, or else its own. */
export const getEmulatedVersion = (context: BuildContext): string =>
  /(?:^|,)(?:kube=)?v?(\d+\.\d+)/.exec(getEmulationFlag(context) ?? '')?.[1] ?? context.version;
