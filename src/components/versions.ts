// Differences between releases of Kubernetes and etcd. A release newer than a table uses its last row.
import { compareVersions, getMinorRelease } from '../support/semantic-version.ts';

/** Minor versions of Kubernetes 1, both ends included. */
export type MinorRange = readonly [first: number, last?: number];

export function isInMinorRange(version: string, [first, last]: MinorRange): boolean {
  const release = getMinorRelease(version);
  return isAtLeast(release, `1.${first}`) && (last === undefined || isAtLeast(`1.${last}`, release));
}

/** Returns 34 for 1.34.3. */
export const getMinorVersion = (version: string): number => Number(getMinorRelease(version).split('.')[1]);

/** Negative for a downgrade. */
export const countMinorSteps = (from: string, to: string): number => getMinorVersion(to) - getMinorVersion(from);

const isAtLeast = (version: string, minimum: string) => compareVersions(version, minimum) >= 0;

export const OLDEST_MINOR = 17;

const KUBERNETES_FEATURES = {
  apiserverPlainPort: [17, 19],
  priorityAndFairness: [18],
  /** Earlier releases have another schema for it, and their webhook calls bypass it. */
  egressSelector: [18],
  /** The apiserver can dial etcd at a relative socket path. 1.25 is the oldest release on which that was run. */
  relativeEtcdSocket: [25],
  /** A list without a resourceVersion is served from the watch cache. */
  consistentListFromCache: [31],
  /** Streaming lists are enabled by default, or were in a release of this range. */
  watchListGate: [32],
  /** The apiserver estimates sizes from its caches each minute, which time out on an etcd without progress notifications. */
  sizeEstimateGate: [34],
  /** An explicitly requested cluster IP or node port is checked against the in-memory allocator, not etcd. */
  allocatorsTrustMemory: [17, 18],
  controllerManagerPlainPort: [17, 21],
  controllerHealthChecks: [23],
  schedulerPlainPort: [17, 22],
  schedulerProfiles: [18],
  schedulerSpreadDefaults: [20],
  schedulerScoringStrategy: [22],
  schedulerReadyz: [31],
  /** Pods that use newer features go only to nodes that declare them. */
  declaredFeatures: [36],
} satisfies Record<string, MinorRange>;

export const hasKubernetesFeature = (feature: keyof typeof KUBERNETES_FEATURES, version: string): boolean =>
  isInMinorRange(version, KUBERNETES_FEATURES[feature]);

/** The releases that read each version of KubeSchedulerConfiguration, newest first. */
export const SCHEDULER_CONFIG_VERSIONS: Record<string, MinorRange> = {
  v1: [25],
  v1beta3: [23, 28],
  v1beta2: [22, 27],
  v1beta1: [19, 22],
  v1alpha2: [18, 18],
  v1alpha1: [17, 18],
};

/** An unknown gate is fatal, so each is set only on the releases that define it. */
export const AWS_EBS_GATES: Record<string, MinorRange> = {
  CSIMigrationAWS: [14, 26],
  InTreePluginAWSUnregister: [21, 30],
};

const ETCD_RELEASES: [MinorRange, string][] = [
  [[0, 21], '3.4.13'],
  [[22, 28], '3.5.12'],
  [[29, 30], '3.5.21'],
  [[31, 33], '3.5.24'],
  [[34, 36], '3.6.10'],
];
const NEWEST_ETCD = '3.7.0';

export const getEtcdRelease = (kubeVersion: string): string =>
  ETCD_RELEASES.find(([range]) => isInMinorRange(kubeVersion, range))?.[1] ?? NEWEST_ETCD;

const ETCD_FEATURES = {
  /** Older releases exit on arm64 unless ETCD_UNSUPPORTED_ARCH is set. */
  arm64Support: (version: string) => isAtLeast(version, '3.5.0'),
  /** Earlier ones with the flag also skip writing their log, and after a restart time out on every write. */
  unsafeNoFsync: (version: string) => isAtLeast(version, '3.4.16'),
  /** Earlier releases keep 100,000 raft log entries in memory by default. */
  smallRaftLog: (version: string) => isAtLeast(version, '3.6.0'),
  /** Progress notifications that streaming lists can rely on. */
  watchProgress: (version: string) => isAtLeast(version, version.startsWith('3.4.') ? '3.4.31' : '3.5.13'),
};

export const hasEtcdFeature = (feature: keyof typeof ETCD_FEATURES, version: string): boolean =>
  ETCD_FEATURES[feature](version);
