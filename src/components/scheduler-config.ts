import { mergeLayers } from '../config/merge.ts';
import { formatHostPort } from '../spec/placement.ts';
import { SCHEDULER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';
import { getUserFlag, parseBooleanFlag } from './flags.ts';
import { isReplicated } from './kube-flags.ts';
import { getPreset } from './presets.ts';
import { hasKubernetesFeature, isInMinorRange, SCHEDULER_CONFIG_VERSIONS } from './versions.ts';

export type Profile = Record<string, unknown>;

interface SchedulerConfig {
  apiVersion?: string;
  clientConnection?: { kubeconfig?: string; qps?: number; burst?: number };
  leaderElection?: { leaderElect?: boolean; resourceLock?: string; resourceName?: string; resourceNamespace?: string };
  profiles?: Profile[];
  [field: string]: unknown;
}

const GROUP = 'kubescheduler.config.k8s.io';

/** The KubeSchedulerConfiguration: kubeling's defaults, then the user's config, then the connection. */
export function buildSchedulerConfig(context: BuildContext, kubeconfig: string, profile: Profile): SchedulerConfig {
  const { name, overrides, version } = context;
  const preset = getPreset(context);
  const userConfig: SchedulerConfig = typeof overrides.config === 'object' ? overrides.config : {};
  const apiVersion = selectApiVersion(version, userConfig.apiVersion);
  const schedulerName = name === SCHEDULER ? 'default-scheduler' : name;
  // The scheduler ignores these flags when --config is set.
  const getNumericFlag = (flagName: string) => Number(getUserFlag(overrides, flagName)) || undefined;

  const defaults: SchedulerConfig = {
    apiVersion,
    kind: 'KubeSchedulerConfiguration',
    enableContentionProfiling: preset.contentionProfiling,
    clientConnection: { qps: preset.qps, burst: preset.burst },
    leaderElection: {
      leaderElect: overrides.leaderElection ?? preset.leaderElection,
      resourceLock: 'leases',
      resourceName: name,
    },
    ...(apiVersion.endsWith('/v1alpha1') ? { schedulerName } : { profiles: [{ schedulerName, ...profile }] }),
  };
  const enforced: SchedulerConfig = {
    apiVersion,
    clientConnection: {
      kubeconfig,
      qps: getNumericFlag('kube-api-qps') ?? overrides.qps,
      burst: getNumericFlag('kube-api-burst') ?? overrides.burst,
    },
    leaderElection: {
      leaderElect: parseBooleanFlag(getUserFlag(overrides, 'leader-elect')) ?? (isReplicated(context) || undefined),
    },
    // A single profile may omit its name, which Kubernetes would default to default-scheduler.
    profiles: userConfig.profiles?.length === 1 ? [{ schedulerName, ...userConfig.profiles[0] }] : undefined,
    ...(hasKubernetesFeature('schedulerPlainPort', version) && {
      healthzBindAddress: getPlainHttpAddress(context),
      metricsBindAddress: getPlainHttpAddress(context),
    }),
  };
  return mergeLayers(mergeLayers(defaults, userConfig), enforced);
}

/**
 * A scheduler that reads a config cannot turn its plain-HTTP server off. That then listens on loopback's broadcast
 * address, which can be bound but never connected to.
 */
function getPlainHttpAddress({ placement, overrides }: BuildContext): string {
  const address = placement.listen('http');
  return formatHostPort(overrides.securePort === false ? address : { ...address, host: '127.255.255.255' });
}

/**
 * Returns the user's apiVersion if the scheduler supports it, because fields differ between versions, or else the
 * newest.
 */
function selectApiVersion(version: string, userConfig: string | undefined): string {
  const readable = Object.entries(SCHEDULER_CONFIG_VERSIONS)
    .filter(([, range]) => isInMinorRange(version, range))
    .map(([name]) => `${GROUP}/${name}`);
  return readable.find((each) => each === userConfig) ?? readable[0] ?? `${GROUP}/v1`;
}
