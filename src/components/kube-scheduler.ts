import type { ComponentSpec, Endpoint } from '../spec/component.ts';
import { UsageError } from '../support/errors.ts';
import { SCHEDULER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';
import { defineComponent, getKubernetesProgram } from './define.ts';
import { createApiIdentity, MASTERS_GROUP } from './identity.ts';
import { getFeatureGateFlags, getLeasePath, getServingFlags } from './kube-flags.ts';
import { getGoEnvironment, getPreset } from './presets.ts';
import { buildSchedulerConfig, type Profile } from './scheduler-config.ts';
import { AWS_EBS_GATES, hasKubernetesFeature, isInMinorRange } from './versions.ts';

/** Builds the default scheduler, or an additional one named after the component. */
export function buildSchedulerSpec(context: BuildContext, profile: Profile = {}): ComponentSpec {
  const { name, placement, overrides, version } = context;
  const preset = getPreset(context);
  const isPlain = overrides.securePort === false;
  const hasPlainPort = hasKubernetesFeature('schedulerPlainPort', version);
  if (isPlain && !hasPlainPort) {
    throw new UsageError(
      `components.${name}.securePort cannot be false: the scheduler has no plain-HTTP port from 1.23 on, and this one is ${version}.\n` +
        'To scrape it with no certificate, set anonymousMetrics: true instead.',
    );
  }
  const isDefault = name === SCHEDULER;
  const identity = createApiIdentity(context, {
    commonName: isDefault ? 'system:kube-scheduler' : `kubeling:${name}`,
    groups: isDefault && preset.leastPrivilege ? [] : [MASTERS_GROUP],
  });
  const config = buildSchedulerConfig(context, identity.kubeconfig, profile);
  const { leaderElect, resourceName = name, resourceNamespace } = config.leaderElection ?? {};
  const endpoint: Omit<Endpoint, 'path'> = isPlain ? { port: 'http' } : { port: 'https', caName: 'ca' };

  return defineComponent(context, {
    program: getKubernetesProgram(context, SCHEDULER),
    flags: {
      config: placement.getFilePath('scheduler.yaml'),
      ...(isPlain ? { 'secure-port': 0 } : getServingFlags(context, identity)),
      ...getFeatureGateFlags(context, getCloudGates(context)),
      v: overrides.logLevel ?? preset.schedulerLogLevel,
    },
    startsWhen: 'serving',
    env: getGoEnvironment(context, 'scheduler'),
    certificates: identity.certificates,
    files: { ...identity.files, 'scheduler.yaml': { text: JSON.stringify(config, null, 2) } },
    ports: isPlain
      ? { http: { defaultPort: 10251 } }
      : { https: { defaultPort: 10259 }, ...(hasPlainPort && { http: { defaultPort: 10251, audience: 'self' } }) },
    probe: { ...endpoint, path: hasKubernetesFeature('schedulerReadyz', version) ? '/readyz' : '/healthz' },
    metrics: { ...endpoint, path: '/metrics' },
    cleanupPaths: leaderElect ? [getLeasePath(resourceName, resourceNamespace)] : undefined,
  });
}

function getCloudGates({ settings, version }: BuildContext): Record<string, boolean> {
  if (!settings.cloudProvider?.aws?.ebsCSIDriver?.enabled) return {};
  const known = Object.entries(AWS_EBS_GATES).filter(([, range]) => isInMinorRange(version, range));
  return Object.fromEntries(known.map(([gate]) => [gate, true]));
}
