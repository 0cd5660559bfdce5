import type { ClusterConfig } from '../library/settings.ts';
import { UsageError } from '../support/errors.ts';
import { parseIntegerFlag } from './integer-flag.ts';
import type { SettingsFlags } from './options.ts';

/** Converts the flags to config fields. The schema validates the values. */
export function convertFlagsToConfig(flags: SettingsFlags): ClusterConfig {
  const { name, config, runtime, source, preset, manifests, kubeconfig, timeout, prometheus } = flags;
  const host = {
    kubeconfig: flags['host-kubeconfig'],
    context: flags['host-context'],
    namespace: flags['host-namespace'],
    access: flags['host-access'],
  };
  return {
    ...{ name, config, runtime, source, preset, manifests, kubeconfig },
    // In a config a bare number is milliseconds, but `--timeout 60` means seconds.
    timeout: timeout && /^\d+$/.test(timeout) ? `${timeout}s` : timeout,
    kubeVersion: flags['kube-version'],
    fromSnapshot: flags['from-snapshot'],
    nodes: parseNodeFlags(flags),
    prometheus: prometheus === undefined ? undefined : { enabled: prometheus },
    featureGates: flags['feature-gates'] && parseFeatureGates(flags['feature-gates']),
    components: flags['extra-args'] && parseExtraArgs(flags['extra-args']),
    host: Object.values(host).some(Boolean) ? host : undefined,
  };
}

function parseNodeFlags({ nodes, 'real-nodes': realNodes }: SettingsFlags): ClusterConfig['nodes'] {
  const count = nodes === undefined ? undefined : parseIntegerFlag('nodes', nodes);
  if (realNodes === undefined) return count;
  const real = { name: 'real', real: true, count: parseIntegerFlag('real-nodes', realNodes) };
  return count === undefined ? [real] : [real, { count }];
}

export function parseFeatureGates(lists: string[]): Record<string, boolean> {
  const gates = lists.flatMap((list) => list.split(',')).filter((gate) => gate.trim());
  return Object.fromEntries(
    gates.map((gate) => {
      const [, name, value] = /^\s*(\w+)\s*=\s*(true|false)\s*$/i.exec(gate) ?? [];
      if (!name)
        throw new UsageError(`--feature-gates cannot read ${JSON.stringify(gate)}. Write NAME=true or NAME=false.`);
      return [name, value?.toLowerCase() === 'true'];
    }),
  );
}

type ExtraArgs = Record<string, string[] | null>;

export function parseExtraArgs(items: string[]): Record<string, { extraArgs: ExtraArgs }> {
  const components = new Map<string, Map<string, string[] | null>>();
  for (const item of items) {
    const [, component, flag, value] = /^([^=]+)=-{0,2}([^=]+?)(?:=(.*)|-)$/s.exec(item) ?? [];
    if (!component || !flag) {
      throw new UsageError(
        `--extra-args cannot read ${JSON.stringify(item)}. Write COMPONENT=FLAG=VALUE, such as kube-scheduler=v=4.`,
      );
    }
    const flags = components.get(component) ?? new Map();
    components.set(component, flags.set(flag, value === undefined ? null : [...(flags.get(flag) ?? []), value]));
  }
  return Object.fromEntries([...components].map(([name, flags]) => [name, { extraArgs: Object.fromEntries(flags) }]));
}
